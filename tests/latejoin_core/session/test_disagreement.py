from latejoin_core.session.assessment import Decisions
from latejoin_core.session.disagreement import disagreements

AGREED = {name: {name: 20} for name in ("good", "loose", "worn", "bent")}
CROSSED = {"good": {"loose": 20}, "loose": {"good": 20}}


def warning_of(confusion):
    sites = {"a": AGREED, "b": AGREED, "c": confusion}
    (warning,) = disagreements({name: Decisions(own, own, {}) for name, own in sites.items()})
    return warning


def test_a_swap_among_recognized_classes_comes_with_its_remedy_and_a_caution():
    warning = warning_of(AGREED | CROSSED)
    assert "--relabel c:good=loose --relabel c:loose=good" in warning
    assert "ask it first" in warning


def test_a_site_whose_other_classes_are_mistaken_too_gets_no_remedy():
    warning = warning_of(CROSSED | {"worn": {"good": 20}, "bent": {"good": 15, "bent": 5}})
    assert "may simply differ" in warning
    assert "--relabel" not in warning
