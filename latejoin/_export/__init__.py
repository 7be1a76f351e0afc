"""`latejoin.export`: a bundle as one ONNX model."""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from latejoin_core.errors import InputError, warn
from latejoin_core.files import PathLike, check_outputs, replacing
from latejoin_core.names import listing
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables.choices import chosen

if TYPE_CHECKING:
    from latejoin._export.signal import SignalInput


def export(
    bundle: Bundle | PathLike,
    path: PathLike,
    *,
    double: bool = False,
    numbers_only: bool = False,
    raw: bool = False,
) -> None:
    """Write an ONNX model from features to class, probabilities and novelty.

    Its one input, `features`, is (records, features) in the order of `bundle.features`, with NaN
    for an empty cell. It is float32, or float64 if `double`. With `numbers_only` it has no
    text and no loop, as OpenCV needs, and gives no class to a record with an empty cell.

    With `raw` the model extracts the features too. Its input is then `signal`: (records, samples,
    channels), with the window and the channels that its metadata names. For fault lines, the
    speed, lines, window, rate and channels are the site's own, or those of `table_options`.
    """
    if not find_spec("onnx"):
        raise InputError("Export needs the onnx package. Install it with: pip install onnx")
    from latejoin._export.model import onnx_model

    check_outputs([path], [None if isinstance(bundle, Bundle) else bundle])
    opened = as_bundle(bundle)
    model = onnx_model(opened, np.float64 if double else np.float32, numbers_only)
    if raw:
        from latejoin._export.signal import with_signal_input

        with_signal_input(model, signal_input(opened), opened.features)
    with replacing(path) as draft:
        draft.write_bytes(model.SerializeToString())
    warn(_cautions(opened, double))


def signal_input(bundle: Bundle) -> "SignalInput":
    """What a raw model takes. The user's choices come before what the bundle remembers."""
    from latejoin._export.signal import SignalInput

    machine = bundle.model.preparation.machine.updated(partial(chosen, path=""))
    return SignalInput.of(bundle.features, machine)


def _cautions(bundle: Bundle, double: bool) -> list[str]:
    scaler, cautions = bundle.model.scaler, bundle.doubts
    # float32 keeps seven digits, so beyond this ratio its steps pass a thousandth of a deviation.
    coarse = np.flatnonzero(np.abs(scaler.means) > 1e4 * scaler.scales)
    if len(coarse) and not double:
        names = listing(bundle.features[index] for index in coarse)
        cautions.append(f"float32 is too coarse for the small changes in {names}. Use --double.")
    if bundle.history.site_private:
        cautions.append("The bundle is site-private, and so is this model. Keep it at the site.")
    return cautions
