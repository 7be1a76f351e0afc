"""Rows above the records that name no columns: an instrument's settings, and units."""

import re
from collections.abc import Sequence

from latejoin_core.names import feature_key
from latejoin_core.parsing.times import SECONDS

RATE_NAME = r"(?:sampl\w*[ _]?(?:rate|freq\w*)|abtast(?:rate|frequenz)|rate|fs|sr)"
STEP_NAME = r"(?:sampl\w*[ _]?(?:interval|period)|dt|delta[ _]?[xt]|time[ _]?step"
STEP_NAME += r"|(?:wf|x)?[ _]?increment)"

_AMOUNT = r"(\d+(?:[., ']\d+)*(?:e[+-]?\d+)?)"
_HERTZ, _TIME = r"(k?hz|k?sa?/s|k?sps|samples/s\w*)?", f"({'|'.join(SECONDS)})?"
_STATED_RATE = re.compile(rf"\W*{RATE_NAME}\W*?{_HERTZ}\W+{_AMOUNT} ?{_HERTZ}\W*")
STATED_STEP = re.compile(rf"\W*{STEP_NAME}\W*?{_TIME}\W+{_AMOUNT} ?{_TIME}\W*")
UNIT = re.compile(
    r"(?i)\s*([\[(].*[\])]|[mµμukn]?([vasgn]|pa|volts?|sec\w*)|m?m(/s[²2^]*)?|°?c|min|h|-|)\s*"
)
# A line of settings can be as wide as a sample, and would then pass for the channels' names.
SETTING = re.compile(r"(?i).*[:=]\s*|operator|user|device|model|serial.*|comments?|notes?|gain")


def is_setting(row: Sequence[str]) -> bool:
    is_pair = len(row) <= 2 and SETTING.fullmatch(row[0])
    return bool(is_pair or rate_statement(row) or (len(row) == 1 and ":" in row[0]))


def rate_statement(row: Sequence[str]) -> re.Match[str] | None:
    line = feature_key(" ".join(dict.fromkeys(row)))  # it may be repeated for each channel
    return _STATED_RATE.fullmatch(line) or STATED_STEP.fullmatch(line)
