"""Two people press whatever their pages offer, however long ago they opened them."""

import random
import re
from collections import Counter
from unittest.mock import ANY

import pytest
from bs4 import BeautifulSoup

from tests.support.ward import make_ward, replay

CELLS = [
    *((20, "systolic"), (20, "diastolic")),
    *((40, "weight_kg"), (40, "age")),
    *((4, "diastolic"), (30, "potassium")),
]
PAGES = ["causes", "causes/1", "findings?state=", "missing", "history"]
ENTRIES = {"systolic": "150", "diastolic": "66", "weight_kg": "81", "age": "47", "potassium": "6.9"}
ANSWERS = [{"zero_4": "real"}, {"zero_4": "missing"}, {"unit_4": "lb"}, {"unit_4": "kg"}, {}]
SAVE = ".input-group button"
CHANGES = {"Corrected": "correct", "Estimated": "repair", "Blanked": "blank"}


def standing_on(log, line):
    """The decisions, not undone, that `line` would overwrite."""

    def meets(other):
        whole_row = "exclude" in (line["action"], other["action"])
        return other["row"] == line["row"] and (whole_row or other["column"] == line["column"])

    return {other["decision"] for other in log if meets(other) and other["state"] != "undone"}


def figures(soup):
    """Each line of the tables of counts, under its table's first heading."""
    return {
        (table.th.text, row.th.text): [int(cell.text) for cell in row.select("td")]
        for table in soup.select("table")
        if table.th and table.th.text in ("Findings", "Cells", "Rows")
        for row in table.select("tbody tr")
    }


def number_before(words, text):
    found = re.search(rf"(\d+) {words}", text)
    return int(found[1]) if found else 0


class TwoReviewers:
    """Each step is drawn at random, and followed by a check of the whole record."""

    def __init__(self, reviewers, ward, seed):
        self.reviewers, self.ward, self.random = reviewers, ward, random.Random(seed)
        self.log, self.happened = [], Counter()
        self.tabs = []  # A page, the log as its person last saw it, and what they would type.

    def step(self):
        steps = {self.both_open_a_page: 6, self.act_on_an_old_page: 6 * bool(self.tabs)}
        steps |= {self.estimate_and_change_the_row: 1, self.check_again: 1}
        self.random.choices(list(steps), list(steps.values()))[0]()

    def both_open_a_page(self):
        place = self.random.choice(CELLS + PAGES)
        for each in self.random.sample(self.reviewers, 2):
            page = each.cell(*place) if place in CELLS else each.open(place)
            self.tabs.append((page, self.log, ENTRIES[place[1]] if place in CELLS else ""))
        self.press(*self.tabs.pop())

    def act_on_an_old_page(self):
        self.press(*self.tabs.pop(-self.random.randint(1, min(len(self.tabs), 3))))

    def press(self, page, seen, entry, selector="button:not([hidden], [aria-hidden])"):
        if not (buttons := page.soup.select(f"main form[method=post] {selector}")):
            return
        label = " ".join(self.random.choice(buttons).text.split())
        after = page.submit(label, status=ANY, value=entry, all_matching="y", note="Checked")
        self.happened["conflict"] += "after this page was opened" in after.text
        self.check(seen)
        if "save it again" in after.text:
            self.tabs.append((after, seen, entry, SAVE))
        elif "/proposals/" in after.path and "Nothing was changed" not in after.text:
            self.tabs.append((after, seen, entry, ".btn-primary"))

    def estimate_and_change_the_row(self):
        reviewer, row = self.random.choice(self.reviewers), self.random.choice([40, 41, 50])
        self.press(reviewer.cell(row, "weight_kg"), self.log, "", "[value=repair]")
        self.press(reviewer.cell(row, "age"), self.log, str(self.random.randint(45, 60)), SAVE)

    def check_again(self):
        self.reviewers[0].open("columns").submit("Check the cohort", **self.random.choice(ANSWERS))
        self.check(self.log)

    def check(self, seen):
        reviewer, before = self.reviewers[0], self.log
        self.log = reviewer.table("log")
        earlier = {line["decision"] for line in before}
        for line in (line for line in self.log if line["decision"] not in earlier):
            assert standing_on(before, line) == standing_on(seen, line)
            self.happened[line["action"]] += 1
        self.happened.update({line["state"] for line in self.log})
        exported, completed = reviewer.table(), reviewer.table("completed table")
        assert exported == replay(self.ward, self.log, estimates=False)
        assert [{name: row[name] for name in self.ward[0]} for row in completed] == replay(
            self.ward, self.log, estimates=True
        )
        self.check_counts(reviewer, exported)

    def check_counts(self, reviewer, exported):
        signing, overview = reviewer.open("sign-off"), reviewer.open()
        counts = figures(signing.soup)
        tiles = {
            name.text: int(next(name.find_next("dd").stripped_strings))
            for name in overview.soup.select(".tiles dt")
        }
        assert counts == figures(BeautifulSoup(reviewer.download("report"), "html.parser"))
        assert min(min(line) for line in counts.values()) >= 0
        assert counts["Rows", "All rows"] == [len(self.ward), len(exported)]

        in_force = [line for line in self.log if line["state"] == "in force"]
        excluded = {line["row"] for line in in_force if line["action"] == "exclude"}
        made = Counter(line["action"] for line in in_force if line["row"] not in excluded)
        stale = number_before("estimates? rested", overview.text)
        made["blank"] -= sum(
            "its estimate" in x["note"] for x in in_force if x["row"] not in excluded
        )
        assert stale == number_before("estimates? rested", signing.text)
        assert {word: counts["Cells", word][2] for word in CHANGES} == {
            word: made[action] for word, action in CHANGES.items()
        }
        assert tiles["Cells changed"] == sum(made[action] for action in CHANGES.values())
        queries = sum(line["action"] == "query" for line in in_force)
        assert tiles["Open queries"] == queries
        assert len(reviewer.open("queries").soup.select("tbody tr")) == min(queries, 50)

        queue = {state: line[0] for (table, state), line in counts.items() if table == "Findings"}
        size = queue.pop("All")
        undecided = sum(count for state, count in queue.items() if state.startswith("Undecided"))
        assert size == sum(queue.values())
        assert undecided == number_before("findings? (?:is|are) undecided", signing.text)
        assert not size or f"{size - undecided} of {size} finding" in overview.text
        listed = len(reviewer.open("findings").soup.select("tbody tr"))
        assert tiles["To review"] == listed


def test_the_record_stays_true_and_nothing_is_overwritten_unseen(start_review):
    ward = make_ward(80)
    ward[59]["height_cm"] = ""
    nurse = start_review(ward)
    pair = TwoReviewers([nurse, nurse.colleague()], ward, seed=1)
    kinds = {"accept", "correct", "repair", "blank", "query", "exclude"}
    for number in range(200):
        pair.step()
        if number >= 50 and set(+pair.happened) >= kinds | {"conflict", "undone", "stale"}:
            return
    pytest.fail(f"Some kind of step was never taken: {pair.happened}")
