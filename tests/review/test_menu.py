def entries(page):
    return [link.text for link in page.soup.select("nav.side li a")]


def test_the_menu_has_sites_and_queries_only_where_there_are_any(nurse):
    home = nurse.get("/")
    clinic = home.submit("Try the example cohort").submit("Check the cohort")
    assert not {"Sites", "Queries"} & set(entries(clinic))
    trial = nurse.get("/").submit("Try the example trial").submit("Check the cohort")
    assert "Sites" in entries(trial)
    assert "Queries" not in entries(trial)


def test_the_choice_of_imputer_is_kept_for_statisticians(nurse):
    overview = nurse.get("/").submit("Try the example cohort").submit("Check the cohort")
    plain = overview.follow("Missing values")
    assert plain.soup.select_one("[name=imputer]") is None
    assert "RFCM" in plain.submit("Show the estimates").text
    other = overview.follow("Other imputers").submit("Show the estimates", imputer="knn")
    assert "RFCM" not in other.text
