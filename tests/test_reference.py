"""The Python reference that `make reference` generates."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import latejoin

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_it_has_every_public_name_and_nothing_internal(tmp_path):
    command = [sys.executable, "-W", "error::UserWarning", "docs/reference.py", tmp_path / "page"]
    subprocess.run(command, cwd=ROOT, check=True)
    page = (tmp_path / "page").read_text("utf-8")
    assert set(re.findall(r'<section id="(\w+)"', page)) == set(latejoin.__all__)
    members = set(re.findall(r'<div id="(\w+\.\w+)"', page))
    assert members >= {"Bundle.predict", "Onboarding.groups", "Classifier.__init__"}
    assert not members & {"Bundle.model", "Bundle.history", "Bundle.__init__", "Onboarding.trust"}
    assert "One table for each site" in page
    assert "latejoin_core" not in page
    assert not re.findall(r'(?:src|<link[^>]*href)="https?:', page)
