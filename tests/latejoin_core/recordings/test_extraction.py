import io
import shutil
import zipfile

import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter
from scipy.io import wavfile

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.recordings.extraction import Options, extract_folder
from latejoin_core.recordings.formulas import extract
from latejoin_core.tables import read_table, table_options, write_csv

SAMPLES = np.random.default_rng(0).integers(-64, 64, size=(200, 2)) / 128
TIME = np.arange(200) / 1000
NUMBERED, NAMED = ["channel 1", "channel 2"], ["x", "y"]


def text(*columns, header="", separator=",", mark="."):
    rows = (separator.join(map(str, row)) for row in np.column_stack(columns))
    return (header + "\n".join(rows).replace(".", mark)).encode()


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def tdms(stream):
    with TdmsWriter(stream) as writer:
        pairs = zip(NAMED, SAMPLES.T.copy(), strict=True)
        writer.write_segment([ChannelObject("rig", *one, {"wf_increment": 1e-3}) for one in pairs])


STAMPS = [f"2024-03-01 08:00:{second:06.3f}" for second in TIME]
JITTERED = TIME + np.arange(200) % 2 / 4000
FORMS = {
    "bare.csv": (text(SAMPLES), NUMBERED, None),
    "spaces.txt": (text(SAMPLES, separator=" "), NUMBERED, None),
    "bare european.csv": (text(SAMPLES, separator=";", mark=","), NUMBERED, None),
    "bare clock.csv": (text(TIME, SAMPLES), NUMBERED, None),
    "named.csv": (text(SAMPLES, header="x,y\n"), NAMED, None),
    "swapped.csv": (text(SAMPLES[:, ::-1], header="y,x\n"), NAMED, None),
    "numpy.csv": (text(SAMPLES, header="# x,y\n"), NAMED, None),
    "index.csv": (text(np.arange(200), SAMPLES, header=",x,y\n"), NAMED, None),
    "seconds.csv": (text(TIME, SAMPLES, header="Time,x,y\ns,V,V\n"), NAMED, 1000),
    "ms.csv": (text(SAMPLES, TIME * 1000, header="x,y,time [ms]\n"), NAMED, 1000),
    "stamps.csv": (text(STAMPS, SAMPLES, header="when,x,y\n"), NAMED, 1000),
    "coarse stamps.csv": (text([s[:-2] for s in STAMPS], SAMPLES, header="t,x,y\n"), NAMED, None),
    "unit below.csv": (text(TIME * 1000, SAMPLES, header="Time,x,y\n(ms),V,V\n\n"), NAMED, 1000),
    "other unit.csv": (text(TIME, SAMPLES, header="Time,x,y\n(min),V,V\n"), NAMED, None),
    "scope.csv": (text(TIME, SAMPLES, header="x-axis,x,y\nsecond,Volt,Volt\n"), NAMED, 1000),
    "elapsed.csv": (text(SAMPLES, JITTERED, header="x,y,Elapsed Time (s)\n"), NAMED, 1000),
    "clock with a gap.csv": (
        text(np.where(TIME == 0.005, np.nan, TIME), SAMPLES, header="time,x,y\n"),
        NAMED,
        1000,
    ),
    "two clocks.csv": (text(np.arange(200), TIME, SAMPLES), NUMBERED, None),
    "pandas.csv": (text(SAMPLES, header="0,1\n"), NUMBERED, None),
    "settings.csv": (text(SAMPLES, header="Device,VB-8\nOperator,Ana\n"), NUMBERED, None),
    "many settings.csv": (text(SAMPLES, header="Gain,2\n" * 70 + "x,y\n"), NAMED, None),
    "interval.csv": (text(SAMPLES, header="Sample Interval,1e-3,1e-3\nx,y\n"), NAMED, 1000),
    "grouped.csv": (text(SAMPLES, header='Sample rate,"1,000.0 S/s"\nx,y\n'), NAMED, 1000),
    "comments.txt": (text(SAMPLES, header="# fs=1000\n# x y\n", separator=" "), NAMED, 1000),
    "preamble.csv": (
        text(SAMPLES, header="Rig,3\nSample rate (kHz),1\nGain,2,2\n\nx,y\n"),
        NAMED,
        1000,
    ),
    "16.wav": (
        written(lambda to: wavfile.write(to, 1000, np.int16(SAMPLES * 2**15))),
        NUMBERED,
        1000,
    ),
    "8.WAV": (
        written(lambda to: wavfile.write(to, 1000, np.uint8(SAMPLES * 128 + 128))),
        NUMBERED,
        1000,
    ),
    "tall.npy": (written(lambda to: np.save(to, SAMPLES)), NUMBERED, None),
    "wide.npy": (written(lambda to: np.save(to, SAMPLES.T)), NUMBERED, None),
    "a.npz": (
        written(lambda to: np.savez(to, x=SAMPLES[:, 0], y=SAMPLES[:, 1], fs=1000)),
        NAMED,
        1000,
    ),
    "a.tdms": (written(tdms), NAMED, 1000),
}


@pytest.fixture
def folder(tmp_path):
    def fill(files, name="plant"):
        for path, content in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_bytes(content)
        return tmp_path / name

    return fill


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_features(folder, name):
    content, channels, rate = FORMS[name]
    table, warnings = extract_folder(folder({name: content}), Options())
    span = f"the recording at {rate} Hz" if rate else "the recording"
    assert [one for one in table if " rms " in one] == [f"{one} rms of {span}" for one in channels]
    np.testing.assert_allclose(table.iloc[:, 1:], extract(SAMPLES.T[None], rate), atol=1e-9)
    assert warnings == []


@pytest.mark.parametrize(
    ("label_from", "labels"),
    [("folder", ["good", "worn"]), ("name", ["a_2", "a_10"]), ("prefix", ["a", "a"])],
)
def test_windows_and_labels_from_a_folder_or_its_zip(folder, label_from, labels):
    path = folder(
        {"worn/a_10.csv": text(SAMPLES), "good/a_2.csv": text(SAMPLES), ".hidden.csv": b""}
    )
    options = Options(64, label_from=label_from)
    table, warnings = extract_folder(path, options)
    assert table.file.tolist() == ["good/a_2.csv"] * 3 + ["worn/a_10.csv"] * 3
    assert (table.label[::3].tolist(), warnings) == (labels, [])
    assert table["channel 1 mean"][1] == SAMPLES[64:128, 0].mean()
    packed = path.with_name(shutil.make_archive(path, "zip", path).rpartition("/")[2])
    assert extract_folder(packed, options)[0].equals(table)


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("0.wav", FORMS["16.wav"][0][:300], "is damaged (it is cut off)"),
        ("0.wav", b"RIFF", "is damaged"),
        (
            "0.wav",
            written(lambda to: wavfile.write(to, 8000, SAMPLES)),
            "rate 8000 Hz, not 1000 Hz",
        ),
        ("0.npy", written(lambda to: np.save(to, np.array([{}]))), "is damaged"),
        ("0.npy", written(lambda to: np.save(to, SAMPLES * np.nan)), "lacks 100% of the samples"),
        ("0.csv", b"", "holds no samples"),
        ("0.csv", b"acc\n0,12\n-0,15\n", "or one with decimal commas"),
        ("0.csv", b"0,12\n-0,15\n", "or one with decimal commas"),
        ("0.csv", text(SAMPLES[:5]), "has 5 samples, too few"),
        ("0.csv", text(SAMPLES) + b"\n0.5,oops\n0.5,1", "row 201, column 'channel 2': 'oops'"),
        ("0.csv", FORMS["named.csv"][0], "has the channels 'x' and 'y', not 'channel 1'"),
        ("0.mat", b"", "1 file of another kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_the_rest_go_on(folder, name, content, problem):
    path = folder({name: content, "1.wav": FORMS["16.wav"][0], "2.wav": FORMS["16.wav"][0]})
    table, (warning,) = extract_folder(path, Options())
    assert table.file.tolist() == ["1.wav", "2.wav"]
    assert name in warning and problem in warning


def test_a_missing_sample_is_bridged_and_a_recording_may_outgrow_a_table(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORDS", 3)
    content = text(np.r_[1, np.nan, np.full(998, 3)], header="acc\n")
    table, warnings = extract_folder(folder({"a.csv": content}), Options())
    assert table["acc mean"].tolist() == pytest.approx([2.997])
    assert warnings == ["a.csv: bridged 1 missing sample of 'acc'."]


def test_features_tell_how_a_later_folder_is_to_be_read(folder, tmp_path):
    path = folder({"good/a.csv": text(SAMPLES), "worn/b.csv": text(SAMPLES[::-1])})
    with table_options(window=100, rate=1000):
        first = read_table(path, label="condition")
    write_csv(first.frame(), tmp_path / "first.csv")
    saved = read_table(tmp_path / "first.csv", label="label")
    later = read_table(path, features=saved.features)
    np.testing.assert_array_equal(later.values, saved.values)
    assert later.recordings.tolist() == saved.recordings.tolist() == [0, 0, 1, 1]
    assert later.record_names([1]) == ["good/a.csv [100:200]"]

    fast = folder({"a.wav": written(lambda to: wavfile.write(to, 8000, SAMPLES))}, "fast")
    write_csv(extract_folder(fast, Options(100))[0], tmp_path / "fast.csv")
    for source, message in {
        fast: r"a\.wav has the rate 8000 Hz, not 1000 Hz",
        tmp_path / "fast.csv": "100 samples at 8000 Hz.* not features of 100 samples at 1000 Hz",
        folder({"a.csv": FORMS["named.csv"][0]}, "other"): "has the channels 'x' and 'y'",
    }.items():
        with pytest.raises(InputError, match=message):
            read_table(source, features=saved.features)
    with table_options(rate=500), pytest.raises(InputError, match="at 500 Hz"):
        read_table(path, features=saved.features)


def test_a_first_sample_with_a_gap_is_no_header(folder):
    content = text(SAMPLES, header="x,y\n,1.5\n")
    table, warnings = extract_folder(folder({"a.csv": content}), Options())
    assert table["y mean"].tolist() == pytest.approx([np.mean([1.5, *SAMPLES[:, 1]])])
    assert warnings == ["a.csv: bridged 1 missing sample of 'x'."]


def test_a_rate_that_reads_two_ways_is_not_guessed(folder):
    path = folder({"a.csv": text(SAMPLES, header="Rate: 51,200 Hz\nx;y\n", separator=";")})
    table, (warning,) = extract_folder(path, Options(rate=51200))
    assert "x rms of the recording at 51200 Hz" in table
    assert "'rate: 51,200 hz' is ambiguous" in warning


@pytest.mark.parametrize(
    ("label", "saved", "chosen"),
    [("Düse", "utf-8", None), ("Düse", "cp850", None), ("摩耗", "cp932", "cp932")],
)
def test_a_zip_that_does_not_say_how_its_names_are_written(tmp_path, label, saved, chosen):
    path, stand_in = tmp_path / "plant.zip", "Q" * len(label.encode(saved))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{stand_in}/1.csv", text(SAMPLES))
        archive.writestr(f"{stand_in}/Thumbs.db", b"")
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), label.encode(saved)))
    table, warnings = extract_folder(path, Options(encoding=chosen))
    assert (table.label.tolist(), warnings) == ([label], [])


@pytest.mark.filterwarnings("error")
def test_a_field_recorders_notes_in_a_wav_file_are_passed_over(folder):
    body = b"WAVEbext\4\0\0\0note" + FORMS["16.wav"][0][12:]
    path = folder({"a.wav": b"RIFF" + len(body).to_bytes(4, "little") + body})
    assert extract_folder(path, Options())[1] == []


def test_a_folder_that_may_not_be_read_is_named(folder, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: path.name != "worn")
    with pytest.raises(InputError, match="worn: permission denied"):
        extract_folder(folder({"worn/1.csv": text(SAMPLES)}), Options())
