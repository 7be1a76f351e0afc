"""Each paragraph, item and row of docs/privacy.md names, in a comment, what bears it out."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = re.sub(r"(?s)```.*?```", "", (ROOT / "docs" / "privacy.md").read_text("utf-8"))
EVIDENCE = r"<!-- (.*?) -->"


def test_every_claim_names_its_evidence():
    rows_only = re.sub(r"(?m)^\|.*\n\| ?-.*\n|^#.*", "", PAGE)
    blocks = [block.strip() for block in re.split(r"\n\n|\n(?=- |\| )", rows_only)]
    # A lead-in ends in a colon, and a row of figures follows the benchmark that printed it.
    claims = [b for b in blocks if b and not b.endswith(":") and not re.match(r"\|[^|]*\| −?\d", b)]
    assert len(claims) > 30
    assert [claim for claim in claims if not re.search(EVIDENCE, claim)] == []


def test_the_evidence_exists():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    for name in " ".join(re.findall(EVIDENCE, PAGE)).split():
        if name.startswith("benchmarks/"):
            assert (ROOT / name).exists(), name
        else:
            assert f"def {name}" in tests, name
