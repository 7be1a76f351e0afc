import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latejoin_core.names import (
    command_line,
    feature_key,
    label_key,
    listing,
    printable,
    quoted,
    tidy_label,
    twin_warnings,
)

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Peak Force", " peak  force\u00a0"),
        ("Größe", unicodedata.normalize("NFD", "GRÖSSE")),
        ("\ufeffcurrent", "ｃｕｒｒｅｎｔ"),
    ],
)
def test_names_match_whatever_their_case_spacing_and_form(one, other):
    assert feature_key(one) == feature_key(other)
    assert label_key(one) == label_key(other)


@pytest.mark.parametrize("spelling", ["1", "1.0", "1,0", " 1.00", "01", "+1"])
def test_one_number_is_one_label(spelling):
    assert label_key(spelling) == "1"


def test_different_labels_stay_apart():
    labels = [
        "1",
        "10",
        "-1",
        "1.5",
        "1.50",
        "1,000",
        "1e0",
        "1.0.0",
        "9" * 20,
        "9" * 19 + "8",
        "NA",
        "",
    ]
    assert len({label_key(label) for label in labels}) == len(labels)


def test_tidy_labels_keep_their_case_and_leading_zeros():
    written = [" Worn  tip ", "2.0", "007", "0,50"]
    assert [tidy_label(label) for label in written] == ["Worn tip", "2", "007", "0.5"]


@seeded
@given(st.text() | st.text("0123456789.,+- ", max_size=7))
@pytest.mark.slow
def test_tidying_never_changes_which_class_a_label_is(label):
    assert label_key(tidy_label(label)) == label_key(label)


def test_control_characters_are_shown():
    assert printable("a\x1b[2Jb\n\u202eé焊") == "a\\x1b[2Jb\\n\\u202eé焊"
    assert len(quoted("x" * 10_000)) < 100


def test_listing():
    assert listing(["a"]) == "'a'"
    assert listing(["a", "b", "c"]) == "'a', 'b' and 'c'"
    assert listing(iter("abcde"), most=2) == "'a', 'b' and 3 more"


def test_names_need_no_pandas():
    code = "import sys, latejoin_core.names; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_command_is_quoted_for_the_shell_at_hand():
    words = ["--out", "C:\\a\\b.csv", "worn tip", "R&D", ""]
    assert command_line(words, windows=True) == '--out C:\\a\\b.csv "worn tip" "R&D" ""'
    assert command_line(words[2:], windows=False) == "'worn tip' 'R&D' ''"


def test_only_labels_that_are_one_number_are_twins():
    (warning,) = twin_warnings(["2.5", "2,5", "2.50", "25", "250", "v2.5", "v2.50", "1", "1.0"])
    assert warning.startswith("'2.5' and '2.50' are different classes")
