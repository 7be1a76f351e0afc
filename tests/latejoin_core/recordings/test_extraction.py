import io
import shutil
import struct
import zipfile
from functools import partial

import h5py
import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat, wavfile

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.recordings import extraction
from latejoin_core.recordings.formulas import MOST_HELD, extract
from latejoin_core.recordings.options import Options
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.tables import read_table, table_options, write_csv

SAMPLES = np.random.default_rng(0).integers(-64, 64, size=(200, 2)) / 128
TIME = np.arange(200) / 1000
NUMBERED, NAMED = ["channel 1", "channel 2"], ["x", "y"]


def extract_folder(path, options):
    extracted = extraction.extract_recordings(path, options)
    return extracted.frame, extracted.warnings()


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


def hdf5(stream):
    with h5py.File(stream, "w") as file:
        file.create_dataset("run/data", data=SAMPLES).attrs["sampling_rate"] = 1000


def matlab_7_3():
    def write(stream):
        with h5py.File(stream, "w", userblock_size=512) as file:
            for name, values in {**BY_NAME, "Fs": [1000.0]}.items():
                file[f"rig/{name}"] = np.array([values])
            file["note"] = np.full((300, 1), 65, np.uint16)
            file["note"].attrs["MATLAB_class"] = np.bytes_("char")

    return b"MATLAB 7.3" + written(write)[10:]


def wav_24():
    body = (SAMPLES * 2**23).astype("<i4").view("u1").reshape(-1, 4)[:, :3].tobytes()
    form = struct.pack("<IHHIIHH", 16, 1, 2, 1000, 6000, 6, 24)
    return b"RIFF\0\0\0\0WAVEfmt " + form + b"data" + struct.pack("<I", len(body)) + body


BY_NAME = dict(zip(NAMED, SAMPLES.T, strict=True))
LABVIEW = "LabVIEW Measurement\t\nDelta_X\t0,001000\t0,001000\nX_Value\tx\ty\tComment\n"
MIDNIGHT = [f"31.01.2024 23:59:{59.9 + one:06.3f}" for one in TIME[:100]]
MIDNIGHT += [f"01.02.2024 00:00:{one:06.3f}" for one in TIME[:100]]
WANDERING = np.cumsum(np.random.default_rng(0).uniform(0.008, 0.012, 200))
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
    "other unit.csv": (text(TIME, SAMPLES, header="Time,x,y\n(rev),V,V\n"), NAMED, None),
    "minutes.csv": (text(TIME / 60, SAMPLES, header="Time,x,y\n(min),V,V\n"), NAMED, 1000),
    "1024.csv": (text((TIME / 1.024).round(4), SAMPLES, header="t,x,y\n"), NAMED, 1024),
    "crystal.csv": (text(TIME * 1.0002, SAMPLES, header="t,x,y\n"), NAMED, 1000),
    "sleeping.csv": (text(SAMPLES, WANDERING, header="x,y,timestamps\n"), NAMED, 100),
    "epoch ms.csv": (text(1.7e12 + np.arange(200), SAMPLES, header="time,x,y\n"), NAMED, 1000),
    "epoch ns.csv": (text(1.7e18 + TIME * 1e9, SAMPLES, header="time,x,y\n"), NAMED, 1000),
    "midnight.csv": (text(MIDNIGHT, SAMPLES, header="when;x;y\n", separator=";"), NAMED, 1000),
    "time twice.csv": (
        text(TIME, SAMPLES[:, 0], TIME, SAMPLES[:, 1], header="Time,x,Time,y\n"),
        NAMED,
        1000,
    ),
    "step.lvm": (
        text([""] * 200, SAMPLES, header=LABVIEW, separator="\t", mark=","),
        NAMED,
        1000,
    ),
    "step below its name.csv": (
        text(np.arange(200), SAMPLES, header="Count,x,y,Start,Increment\nSequence,V,V,0,1e-3\n"),
        NAMED,
        1000,
    ),
    "2020.01.02.03.04.05": (text(SAMPLES, separator="\t"), NUMBERED, None),
    "24.wav": (wav_24(), NUMBERED, 1000),
    "float.wav": (written(lambda to: wavfile.write(to, 1000, SAMPLES)), NUMBERED, 1000),
    "fields.npy": (
        written(lambda to: np.save(to, np.rec.fromarrays([TIME, *SAMPLES.T], names="t,x,y"))),
        NAMED,
        1000,
    ),
    "fortran.npy": (written(lambda to: np.save(to, np.asfortranarray(SAMPLES))), NUMBERED, None),
    "matrix.mat": (written(lambda to: savemat(to, {"data": SAMPLES, "dt": 1e-3})), NUMBERED, 1000),
    "rig.mat": (
        written(lambda to: savemat(to, {"rig": {**BY_NAME, "rate": 25, "daq": {"sr": 1000}}})),
        NAMED,
        1000,
    ),
    "struct.mat": (
        written(lambda to: savemat(to, {"a": {"b": BY_NAME}})),
        ["a.b.x", "a.b.y"],
        None,
    ),
    "dates.npz": (
        written(lambda to: np.savez(to, **BY_NAME, at=np.arange(200).astype("datetime64[ms]"))),
        NAMED,
        1000,
    ),
    "7.3.mat": (matlab_7_3(), ["rig.x", "rig.y"], 1000),
    "a.h5": (written(hdf5), NUMBERED, 1000),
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
    expected = extract(SAMPLES.T[None], Extraction(NAMED, None, rate))
    np.testing.assert_allclose(table.iloc[:, 1:], expected, atol=1e-9)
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
        ("0.wav", b"RIFF", "is damaged"),
        (
            "0.wav",
            written(lambda to: wavfile.write(to, 800, SAMPLES)),
            "rate 800 Hz, not 1000 Hz as most files have. To take it too, pass --resample 800",
        ),
        ("0.npy", written(lambda to: np.save(to, np.array([{}]))), "is damaged"),
        ("0.npy", written(lambda to: np.save(to, SAMPLES * np.nan)), "lacks 100% of the samples"),
        ("0.csv", b"", "holds no samples"),
        ("0.csv", text(SAMPLES[:5]), "has 5 samples, too few"),
        (
            "0.csv",
            text(SAMPLES) + b"\n0.5,oops\n0.5,1",
            "'oops', which is not a number, in row 201",
        ),
        ("0.csv", FORMS["named.csv"][0], "has the channels 'x' and 'y', not 'channel 1'"),
        ("0.mat", b"", "is damaged"),
        ("0.pdf", b"", "1 file of another kind"),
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

    slow = folder({"a.wav": written(lambda to: wavfile.write(to, 800, SAMPLES))}, "slow")
    write_csv(extract_folder(slow, Options(100))[0], tmp_path / "slow.csv")
    for source, message in {
        slow: r"a\.wav has the rate 800 Hz, not 1000 Hz",
        tmp_path / "slow.csv": "100 samples at 800 Hz.* has features of 100 samples at 1000 Hz",
        folder({"a.csv": FORMS["named.csv"][0]}, "other"): "has no channel 'channel 1'",
    }.items():
        with pytest.raises(InputError, match=message):
            read_table(source, features=saved.features)
    with table_options(resample=500), pytest.raises(InputError, match="at 500 Hz"):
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


def channels_of(table):
    return list(Extraction.of(table.columns).channels)


def with_data_length(length):
    return FORMS["16.wav"][0][:40] + struct.pack("<I", length) + FORMS["16.wav"][0][44:]


@pytest.mark.parametrize(
    ("name", "content", "samples"),
    [
        *(("a.wav", with_data_length(length), 200) for length in (0, 0x7FFFF000, 2**32 - 1, 16)),
        ("a.wav", FORMS["16.wav"][0][:-41], 189),
        ("a.npy", FORMS["tall.npy"][0][:-20], 198),
        ("a.csv", text(SAMPLES) + b"\n0.2", 200),
        ("a.tdms", FORMS["a.tdms"][0][:-80], 190),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_was_not_closed_is_read_as_far_as_it_goes(folder, name, content, samples):
    table, (warning,) = extract_folder(folder({name: content}), Options())
    assert table.filter(regex=" mean$").iloc[0].tolist() == list(SAMPLES[:samples].mean(axis=0))
    assert "as far as it goes" in warning or "unfinished row" in warning


def test_the_parts_of_a_time_are_no_sensors_but_a_dead_sensor_is_one(folder):
    seconds, micros = np.divmod(59_900_000 + 1000 * np.arange(200), 10**6)
    dead = SAMPLES * [1, 0]
    files = {
        "a.csv": text(np.full(200, 9), seconds // 60 + 7, seconds % 60, micros, SAMPLES),
        "b.csv": text(np.full(200, 15), np.full(200, 3), np.full(200, 5), micros, dead),
    }
    table, (warning,) = extract_folder(folder(files), Options())
    assert (channels_of(table), len(table)) == (["channel 5", "channel 6"], 2)
    assert "'channel 1'" in warning and "(standing still)" in warning and "(counting)" in warning


def test_a_column_that_is_not_chosen_causes_no_error_and_the_choice_is_remembered(folder):
    words = ["12 mm", "oops", "inf", "1e99", *SAMPLES[4:, 0]]
    content = text(words, SAMPLES, TIME + (TIME >= 0.15), header="note,x,y,Uhr\n")
    path = folder({"a.csv": content})
    with pytest.raises(InputError, match=r"'12 mm', which is not a number.*--channels"):
        extract_folder(path, Options())
    by_name, warnings = extract_folder(path, Options(60, channels=("y",), time="Uhr"))
    assert by_name.equals(extract_folder(path, Options(60, channels=("3",), time="4"))[0])
    assert by_name.columns[1] == "y rms of 60 samples at 1000 Hz timed by Uhr"
    assert warnings == ["a.csv: 'Uhr' has 1 gap, after sample 150. No window spans a gap."]
    later = read_table(path, features=by_name.columns[1:])
    np.testing.assert_array_equal(later.values, by_name.iloc[:, 1:])
    with table_options(channels=["x"]):
        other = read_table(path, features=by_name.columns[1:])
    assert other.values[0, 1] == SAMPLES[:60, 0].mean()


@pytest.mark.parametrize("jump", [5, 0.001, -0.1])
def test_no_window_spans_a_gap(folder, jump):
    path = folder({"a.csv": text(TIME + jump * (TIME >= 0.09), SAMPLES, header="time,x,y\n")})
    with table_options(window=50):
        table = read_table(path)
    assert table.features[0] == "x rms of 50 samples at 1000 Hz"
    assert table.identifiers.window.tolist() == [
        "a.csv [0:50]",
        "a.csv [90:140]",
        "a.csv [140:190]",
    ]
    assert "1 gap, after sample 90" in table.warnings[0]
    with table_options(window=50, time="none", rate=500):
        assert len(read_table(path)) == 4


def test_rates_within_the_tolerance_are_one(folder):
    rates = {"a": 1000, "b": 1002, "c": 1000, "d": 900}
    files = {f"{n}.csv": text(TIME * 1000 / r, SAMPLES, header="t,x,y\n") for n, r in rates.items()}
    table, (warning,) = extract_folder(folder(files), Options())
    assert table.file.tolist() == ["a.csv", "b.csv", "c.csv"]
    assert table["x Welch mean frequency Hz"].nunique() == 1
    assert "d.csv has the rate 900 Hz, not 1000 Hz" in warning


@pytest.mark.parametrize("side", ["left", "right"])
def test_settings_beside_the_samples(folder, side):
    settings = ["Record Length,200", "Sample Interval,1e-3", "Source,CH1"]
    rows = text(SAMPLES).decode().split()
    if side == "left":
        rows = [f"{one},,{row}" for one, row in zip(settings + [","] * 197, rows, strict=True)]
    else:
        rows[:3] = [f"{row},,{one}" for one, row in zip(settings, rows, strict=False)]
    table, _ = extract_folder(folder({"a.csv": "\n".join(rows).encode()}), Options())
    assert channels_of(table) == NUMBERED
    assert table["channel 2 rms of the recording at 1000 Hz"][0] == pytest.approx(
        np.sqrt(np.mean(SAMPLES[:, 1] ** 2))
    )


def test_one_column_with_decimal_commas(folder):
    values = 5 + np.arange(200) * 7 % 10 / 10
    bare = folder({"a.csv": text(values, mark=",")})
    assert "--channels 1 reads it as one" in extract_folder(bare, Options())[1][-1]
    named = folder({"a.csv": text(values, header="acc\n", mark=",")}, "named")
    for path, options in ((bare, Options(channels=("1",))), (named, Options())):
        assert extract_folder(path, options)[0].iloc[0, 2] == pytest.approx(values.mean())


def test_arrays_that_are_no_channels_are_named_and_can_be_chosen(folder):
    arrays = {"acc": SAMPLES[:, 0], "probe": SAMPLES[:, 0] * 1j, "overview": SAMPLES[::10, 1]}
    path = folder({"a.npz": written(lambda to: np.savez(to, **arrays))})
    table, (warning,) = extract_folder(path, Options())
    assert channels_of(table) == ["acc"]
    assert "'probe' (complex), 'overview' (of another length" in warning
    assert channels_of(extract_folder(path, Options(channels=("overview",)))[0]) == ["overview"]


def test_variables_that_carry_their_files_number(folder):
    def file(number):
        return written(lambda to: savemat(to, {f"X{number}_DE_time": SAMPLES[:, 0]}))

    path = folder({"a.mat": file(97), "b.mat": file(105)})
    assert "--channels" in extract_folder(path, Options())[1][0]
    for choice, name in (("DE_time", "DE_time"), ("1", "column 1")):
        table, warnings = extract_folder(path, Options(channels=(choice,)))
        assert (len(table), channels_of(table), warnings) == (2, [name], [])
        assert len(read_table(path, features=table.columns[1:])) == 2


@pytest.mark.parametrize("code", [-9999, 65535, np.float32(-999.9)])
def test_a_loggers_code_is_named_and_bridged(folder, code):
    coded = np.where(np.arange(200) == 70, code, SAMPLES[:, 0])
    path = folder({"a.npy": written(lambda to: np.save(to, coded))})
    table, (warning,) = extract_folder(path, Options())
    assert table["channel 1 peak to peak"][0] < 1
    assert f"{code:g}" in warning and "logger's code" in warning


def test_nested_folders_are_named_and_a_level_can_be_chosen(folder):
    path = folder({"good/day1/a.csv": text(SAMPLES), "worn/day1/a.csv": text(SAMPLES)})
    assert "gives the label 'day1'" in extract_folder(path, Options())[1][0]
    table, warnings = extract_folder(path, Options(label_from="1"))
    assert (table.label.tolist(), warnings) == (["good", "worn"], [])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.npy", "a.csv"])
def test_blocks_leave_no_seam(folder, name):
    samples = np.random.default_rng(0).integers(-999, 999, 300_000) / 8
    holed = np.where(np.abs(np.arange(300_000) - 131_000) < 100, np.nan, samples)
    samples[130_900:131_101] = np.linspace(samples[130_900], samples[131_100], 201)
    content = text(holed) if name == "a.csv" else written(lambda to: np.save(to, holed))
    table, _ = extract_folder(folder({name: content}), Options(1000))
    expected = extract(samples.reshape(-1, 1, 1000), Extraction(("x",)))
    np.testing.assert_allclose(table.iloc[:, 1:], expected, atol=1e-7)
    whole, _ = extract_folder(folder({name: content}), Options())
    assert whole["channel 1 standard deviation"][0] == pytest.approx(samples.std())
    assert whole["channel 1 mean in part 3 of 4"][0] == pytest.approx(
        samples[150_000:225_000].mean()
    )
    assert (10 ** (whole.filter(regex="1 Welch dB") / 10)).sum(axis=1)[0] == pytest.approx(
        samples.var()
    )


@pytest.mark.slow
def test_a_record_too_long_to_hold_is_taken_in_blocks(folder):
    samples = np.random.default_rng(0).integers(-999, 999, MOST_HELD + 1, dtype=np.int16)
    files = {
        name: written(partial(np.save, arr=samples[:length]))
        for name, length in (("long.npy", None), ("short.npy", 1000))
    }
    table, warnings = extract_folder(folder(files), Options())
    assert warnings == []
    assert table["channel 1 mean in part 1 of 4"][0] == pytest.approx(samples[: 2**20 + 1].mean())
    powers = (10 ** (table.filter(regex="1 Welch dB") / 10)).sum(axis=1)
    assert powers.tolist() == pytest.approx([samples.var(), samples[:1000].var()])


def test_each_struct_has_its_own_rate(folder):
    structs = {"fast": {"x": SAMPLES[:, 0], "fs": 500}, "slow": {"x": SAMPLES[:50, 1], "fs": 100}}
    path = folder({"a.mat": written(lambda to: savemat(to, structs))})
    assert "fast.x rms of the recording at 500 Hz" in extract_folder(path, Options())[0]
    chosen, _ = extract_folder(path, Options(channels=("slow.x",)))
    assert "slow.x rms of the recording at 100 Hz" in chosen


def test_a_temperature_that_creeps_up_is_no_clock(folder):
    content = text((20 + 5 * TIME).round(1), SAMPLES[:, 0], header="T,x\n")
    assert channels_of(extract_folder(folder({"a.csv": content}), Options())[0]) == ["T", "x"]
