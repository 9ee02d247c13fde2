"""Which column is the site, and which site each row has."""

import numpy as np
import pandas as pd
import pytest

from app.engine.tables.answers import Answers
from app.engine.tables.columns import ColumnRole
from app.engine.tables.sites import sites_of

TOWNS = ["York", "Hull", "Bath"] * 10


def csv(**columns):
    return pd.DataFrame({"patient_id": range(101, 131), **columns, "sbp": 120}).to_csv(index=False)


@pytest.mark.parametrize(
    ("columns", "site"),
    [
        ({"redcap_data_access_group": TOWNS}, "redcap_data_access_group"),
        ({"Data Access Group": TOWNS}, "Data Access Group"),
        ({"lab_site": TOWNS}, "lab_site"),
        ({"CENTRE": [1, 2, 3] * 10}, "CENTRE"),
        ({"HospitalID": [11, 12, 13] * 10}, "HospitalID"),
        ({"device": ["A", "B"] * 15, "ward": ["4A", "7C"] * 15, "Clinic": TOWNS}, "Clinic"),
        ({"analyser": ["A", "B"] * 15}, "analyser"),
        ({"biopsy_site": TOWNS}, None),
        ({"site": ["Head and neck", "Trunk", "Lower limb"] * 10}, None),
        ({"hospital": ["yes", "no"] * 15}, None),
        ({"site": ["Anterior", "Inferior", "Lateral"] * 10}, None),
        ({"site": ["C50.1", "C50.4"] * 15}, None),
        ({"device": ["Room air", "CPAP"] * 15}, None),
        ({"nurse": ["Anna Smith", "Ben Jones"] * 15}, None),
        ({"nurse": ["N1", "N2"] * 15}, "nurse"),
        ({"hospital": [0, 1] * 15}, None),
        ({"hospital_days": [3, 4, 9] * 10}, None),
        ({"practice": [0.5, 1.5, 2] * 10}, None),
    ],
)
def test_the_site_is_guessed_from_the_whole_header_and_the_values(read, columns, site):
    found = read(csv(**columns)).site
    assert (found and found.name) == site


def test_a_named_site_takes_the_role_from_the_guessed_one(read):
    table = read(csv(site=TOWNS, team=[1, 2] * 15), Answers().with_roles(site="team"))
    assert (table.site.name, table.column("site").role) == ("team", ColumnRole.CATEGORY)


def test_one_site_has_one_name_however_it_is_typed(read):
    sites = sites_of(read(csv(site=["york ", "YORK", *TOWNS[2:]])))
    assert sites.names == ("Bath", "Hull", "York")
    assert list(sites.names_at(np.array([0, 1, 2, 3]))) == ["", "York", "York", "Bath"]


def test_numbered_sites_keep_their_zeros_and_their_order(read):
    assert sites_of(read(csv(site=["010", "002", "009"] * 10))).names == ("002", "009", "010")


def test_a_follow_up_row_has_the_patients_site_unless_they_moved(read):
    rows = ["A,1,York", "A,2,", "B,1,York", "B,2,Hull", "B,3,", "C,1,Hull", "D,1,", "E,1,Hull"]
    sites = sites_of(read("\n".join(["patient,visit,site", *rows])))
    expected = ["York", "York", "York", "Hull", "", "Hull", "", "Hull"]
    assert list(sites.names_at(np.arange(1, 9))) == expected


def test_unknown_is_no_site(read):
    assert sites_of(read(csv(site=["York", "Hull", "Unknown"] * 10))).names == ("Hull", "York")
