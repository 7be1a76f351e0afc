import re
import tomllib
from pathlib import Path

import pytest

from latejoin_core.errors import InputError
from latejoin_core.methods import method_of
from latejoin_core.session.run_config import Run, read_run_config
from latejoin_core.settings import Settings, as_text, dashed

ROOT = Path(__file__).parents[2]


def test_settings_survive_flowers_scalar_config():
    settings = Settings(widths=(9, 8), withhold=("Plant A, line 1:fisher", "moments"), quorum=2)
    assert Settings.parse(settings.as_config()) == settings


def test_flwr_run_offers_every_setting_at_its_default():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["flwr"]["app"]["config"]
    assert set(config) == set(map(dashed, [*Run.model_fields, *Settings.model_fields]))
    assert read_run_config(config) == (Run(), Settings())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"base-round": 3}, "Did you mean base-rounds?"),
        ({"quantile": 95}, "quantile should be less than or equal to 0.999, but is 95"),
        ({"widths": "10,0"}, "widths should be greater than 0"),
        ({"learning_rate": "nan"}, "learning-rate should be"),
        ({"method": "best"}, "method should be 'adaptive' or 'paper'"),
    ],
)
def test_a_bad_setting_is_named_with_its_rule(values, message):
    with pytest.raises(InputError, match=re.escape(message)):
        method_of(Settings.parse(values))


def test_the_settings_page_is_the_declaration():
    lines = (ROOT / "docs" / "settings.md").read_text().splitlines()
    assert {line for line in lines if re.match(r"\| `[a-z0-9-]+` ", line)} == {
        f"| `{dashed(name)}` | {as_text(field.default) or 'unset'} | {field.description} |"
        for name, field in Settings.model_fields.items()
    }
