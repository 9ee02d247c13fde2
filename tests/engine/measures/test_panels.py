"""The differential, clotting tests, markers and scores, as laboratories head and report them."""

import numpy as np
import pytest

from app.engine.measures.dictionary import load_dictionary
from app.engine.plausibility.matching import match_header

DICTIONARY = load_dictionary()


def match(header, middle):
    return match_header(
        DICTIONARY, header, middle * np.random.default_rng(0).lognormal(0, 0.1, 100)
    )


@pytest.mark.parametrize(
    ("header", "middle", "key", "symbol"),
    [
        ("Neutrophils", 4.2, "neutrophil_count", "10^9/L"),
        ("Neutrophils", 4200, "neutrophil_count", "/µL"),
        ("Neutrophils", 62, "neutrophil_percent", "%"),
        ("LYMPH%", 3, "lymphocyte_percent", "%"),
        ("lymphocyte count", 40, "lymphocyte_count", "10^9/L"),
        ("eos_pct", 0.2, "eosinophil_percent", "%"),
        ("MCHC", 335, "mchc", "g/L"),
        ("PT", 12.5, "prothrombin_time", "s"),
        ("PT (%)", 90, "prothrombin_activity", "%"),
        ("PT-INR", 1.1, "inr", ""),
        ("Fibrinogen", 320, "fibrinogen", "mg/dL"),
        ("D-dimer", 800, "d_dimer", "ng/mL"),
        ("CA19-9", 9, "ca_19_9", "U/mL"),
        ("CA125", 10, "ca_125", "U/mL"),
        ("hs-TnT", 14, "troponin_t", "ng/L"),
        ("Troponin I", 0.04, "troponin_i", "ng/mL"),
        ("NT-proBNP", 900, "nt_probnp", "pg/mL"),
        ("non-HDL cholesterol", 140, "non_hdl", "mg/dL"),
        ("Ionized calcium", 4.8, "ionised_calcium", "mg/dL"),
        ("apgar_5min", 9, "apgar", "points"),
        ("GCS_V", 4, "gcs_verbal", "points"),
    ],
)
def test_a_test_is_known_by_its_header_and_values(header, middle, key, symbol):
    found = match(header, middle)
    assert (found.measure.key, found.unit.symbol) == (key, symbol)


@pytest.mark.parametrize(
    ("header", "middle"), [("score_t3", 90), ("PCT", 0.2), ("lymph", 2), ("FIB-4", 2), ("pt", 500)]
)
def test_an_ambiguous_abbreviation_is_not_matched(header, middle):
    assert match(header, middle) is None


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("neutrophil_percent", [0, 100]),
        ("lymphocyte_count", [0, 600]),
        ("ca_19_9", [0, 2_000_000]),
        ("hcg", [0, 3_000_000]),
        ("apgar", [0, 10]),
        ("gcs_verbal", [1, 5]),
    ],
)
def test_the_ends_of_a_scale_and_the_illest_patients_are_possible(key, values):
    assert not DICTIONARY[key].limits.excludes(np.array(values)).any()
    assert DICTIONARY[key].zero == "real"


@pytest.mark.parametrize(
    ("key", "spelling", "value", "in_base"),
    [
        ("serum_iron", "umol/L", 17.9, 100),
        ("cortisol", "mcg/dL", 10, 275.9),
        ("ammonia", "µg/dL", 100, 58.7),
        ("mch", "fmol", 1.862, 30),
    ],
)
def test_units_convert_as_published(key, spelling, value, in_base):
    assert DICTIONARY[key].find_unit(spelling).to_base(value) == pytest.approx(in_base, rel=1e-3)
