def test_one_decision_settles_a_card_but_for_the_cells_left_out(reviewer):
    card = reviewer.card("3 diastolic pressure values look ten times too large")
    left_out = card.soup.select_one('[aria-label="Leave out P009 · line 10"]')["value"]
    after = card.submit("Correct all 3", leave_out=left_out)
    assert "Corrected 2 diastolic pressure values." in after.text
    assert "1 diastolic pressure value looks ten times too large" in after.text
    assert [reviewer.table()[row - 1]["diastolic"] for row in (4, 9, 14)] == ["100", "1000", "100"]


def test_no_bulk_decision_touches_a_value_that_may_be_critical(reviewer):
    for button in ("Take the sure", "Blank", "Replace with", "Exclude the rows"):
        page = reviewer.open("findings?level=critical").submit(button, all_matching="on")
        assert "Nothing was changed" in page.text
        assert "critical if real" in page.text
    assert reviewer.table()[29]["potassium"] == "7.4"


def test_a_slip_is_not_estimated_in_bulk_and_estimates_are_shown_first(reviewer):
    preview = reviewer.open("findings").submit("Replace with", all_matching="on")
    assert "with a correction, which an estimate would erase" in preview.text
    assert "Nothing has been decided" in reviewer.open("history").text
    preview.submit("Use these estimates")
    completed = reviewer.table("completed table")
    assert f"{completed[39]['weight_kg']} kg" in preview.text
    assert completed[3]["diastolic"] == "1000"
    assert "done only once" in preview.submit("Use these estimates").text


def test_overwriting_extreme_values_needs_a_reason_and_shows_whom_it_touches(start_review, ward):
    ward[99] |= {"weight_kg": "171.3", "height_cm": "196.2", "outcome": "1"}
    reviewer = start_review(ward)
    reviewer.open("methods").submit("Check again", method="iqr", k="4")
    preview = reviewer.open("findings?level=unusual&column=4").submit("Blank", all_matching="on")
    touched = [
        row.get_text(" ", strip=True)
        for row in preview.soup.select('[aria-label="Patients touched"] tbody tr')
    ]
    assert [line.rsplit(" ", 1)[0] for line in touched] == [
        "All patients 1",
        "outcome: 0 0",
        "outcome: 1 1",
    ]
    assert "Give a reason" in preview.submit("Blank these").text
    assert reviewer.table()[99]["weight_kg"] == "171.3"
    preview.submit("Blank these", note="The scale was broken")
    assert reviewer.table()[99]["weight_kg"] == ""


def test_filling_estimates_blanks_and_codes_and_leaves_the_corrected_table_without_them(reviewer):
    reviewer.open("missing").submit("Show the estimates").submit("Use these estimates")
    completed, corrected = reviewer.table("completed table"), reviewer.table()
    flagged = [
        number for number, row in enumerate(completed, 1) if row["weight_kg_estimated"] == "1"
    ]
    assert flagged == [40, 41, 50]
    assert 150 < float(completed[59]["height_cm"]) < 195
    assert (corrected[39]["weight_kg"], corrected[59]["height_cm"]) == ("", "NA")


def test_findings_can_be_filtered_and_sorted(reviewer):
    def rows(query):
        return [link.text for link in reviewer.open(f"findings?{query}").soup.select("tbody th a")]

    assert rows("cause=decimal&order=row") == ["P004", "P009", "P014"]
    assert rows("order=least-certain") == rows("")[::-1]
    assert rows("state=corrected") == []
    assert rows("order=sideways&column=99&page=7") == rows("")


def test_a_mere_guess_is_never_written_in_bulk(start_review, ward):
    for row, typed in zip(range(100, 106), ("1", "7", "8044", "5700", "603", "10"), strict=True):
        ward[row]["diastolic"] = typed
    reviewer = start_review(ward)
    page = reviewer.open("findings?order=row")
    guessed = [
        int(row.th.a.text[1:])
        for row in page.soup.select("tbody tr")
        if "after a preview" in row.text or "not in bulk" in row.text
    ]
    page.submit("Take the sure", all_matching="on")
    table = reviewer.table()
    assert guessed
    assert all(table[row - 1]["diastolic"] == ward[row - 1]["diastolic"] for row in guessed)


def test_a_reading_off_the_scale_is_not_estimated_even_once_it_is_blanked(start_review, ward):
    ward[69]["potassium"], ward[70]["potassium"], ward[71]["potassium"] = "HI", ">8", ""
    reviewer = start_review(ward)
    for row in (70, 71):
        reviewer.cell(row, "potassium").submit("Blank")
    assert "may not be estimated" in reviewer.cell(70, "potassium").text
    reviewer.open("missing").submit("Show the estimates").submit("Use these estimates")
    flags = [row["potassium_estimated"] for row in reviewer.table("completed table")[69:72]]
    assert flags == ["0", "0", "1"]


def test_a_censored_value_is_not_blanked_in_bulk(start_review, ward):
    ward[69]["weight_kg"] = ">250"
    reviewer = start_review(ward)
    page = reviewer.open("findings?level=unusual&column=4").submit("Blank", all_matching="on")
    assert "1 with text that may have a meaning" in page.text


def test_a_result_in_words_is_not_blanked_in_bulk(start_review, ward):
    ward[69]["weight_kg"] = "unable to stand"
    reviewer = start_review(ward)
    page = reviewer.open("findings?level=unusual&column=4").submit("Blank", all_matching="on")
    assert "1 with text that may have a meaning" in page.text


def test_a_guessed_correction_is_taken_in_bulk_only_after_a_preview(start_review, ward):
    for row in ward:
        row["serum_x"] = str(round(50 + float(row["systolic"]) / 17, 1))
    true = ward[100]["serum_x"]
    ward[100]["serum_x"] = true.replace(".", "")
    reviewer = start_review(ward)
    card = reviewer.card("1 serum_x value looks ten times too large")
    assert "1 in a column whose measure or unit is not certain" in card.text
    assert not card.soup.select("button[value=apply]")
    preview = card.submit("Take the suggestion")
    assert reviewer.table()[100]["serum_x"] != true
    preview.submit("Make these corrections")
    assert reviewer.table()[100]["serum_x"] == true


def test_blanking_in_bulk_is_shown_first_and_spares_what_is_marked_not_in_bulk(start_review, ward):
    for row in ward:
        row["serum_x"] = str(round(50 + float(row["systolic"]) / 17, 1))
    ward[100]["serum_x"], ward[101]["potassium"], ward[102]["diastolic"] = "0", "14.2", "8044"
    reviewer = start_review(ward)
    listed = reviewer.open("findings").soup.select("tbody tr")
    marked = [int(row.th.a.text[1:]) for row in listed if "not in bulk" in row.text]
    preview = reviewer.open("findings").submit("Blank", all_matching="on")
    assert "1 where 0 may be real" in preview.text
    assert reviewer.table() == ward
    preview.submit("Blank these values")
    table = reviewer.table()
    assert marked
    assert all(table[row - 1] == ward[row - 1] for row in marked)
    assert (table[100]["serum_x"], table[102]["diastolic"]) == ("0", "")
