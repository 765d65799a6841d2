import io
import json
import zipfile
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pytest
from numpy.typing import NDArray

from softsense import SoftSensor
from softsense.errors import ModelFileError
from softsense.modelfile import Format, Layout, archive
from softsense.settings.sensor import SensorSettings
from softsense.simulate import reactor


class Part(Protocol):
    pass


@dataclass(frozen=True)
class Line:
    slope: float


@dataclass(frozen=True)
class Table:
    values: NDArray[np.float64] | None


@dataclass(frozen=True)
class Model:
    parts: tuple[Part, ...]
    settings: SensorSettings
    span: tuple[int, int | str]
    by_tag: dict[str, list[float]]
    by_row: dict[int, bool]
    extra: dict[str, Any]


@dataclass(frozen=True)
class Rising(Line):
    offset: float = 0.5

    def __post_init__(self):
        if self.slope < 0:
            raise ValueError("the slope is negative")


VALUES = np.asfortranarray(np.random.default_rng(0).normal(size=(3, 2)))
MODEL = Model(
    parts=(Line(np.float64(0.1)), Table(None), Table(VALUES)),
    settings=SensorSettings(target="苯酚", bounds=(0, np.inf), lab_delay=3, tags={"a": {"sign": "+"}}),
    span=(np.int64(2**63 - 1), "4h"),
    by_tag={"$array": [np.inf, -np.inf]},
    by_row={7: True},
    extra={"m": [1, None]},
)
LAYOUTS = [
    Layout(Line, slope="slope").of_kind(Part, "line"),
    Layout(Table, values="values").of_kind(Part, "table"),
    Layout(Rising, slope="slope", offset="offset").of_kind(Part, "rising"),
    Layout(Model, parts="a", settings="b", span="c", by_tag="d", by_row="e", extra="f"),
]
MODELS, LINES, RISING = (Format(cls, LAYOUTS) for cls in (Model, Line, Rising))
DATA = MODELS.pack(MODEL)


def assert_intact(model):
    np.testing.assert_array_equal(model.parts[2].values, VALUES)
    assert replace(model, parts=model.parts[:2]) == replace(MODEL, parts=MODEL.parts[:2])


def rezip(changes, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(DATA)) as old, zipfile.ZipFile(buffer, "w", compression) as new:
        for name, data in ({name: old.read(name) for name in old.namelist()} | changes).items():
            new.writestr(name, data)
    return buffer.getvalue()


def test_a_value_comes_back_exactly(tmp_path):
    MODELS.save(MODEL, tmp_path / "m")
    loaded = MODELS.load(tmp_path / "m")
    assert_intact(loaded)
    assert MODELS.pack(loaded) == DATA
    assert np.isnan(LINES.unpack(LINES.pack(Line(np.nan)), "m").slope)


def test_a_file_packed_again_by_an_archiver_still_opens():
    assert_intact(MODELS.unpack(rezip({"arrays/": b""}, zipfile.ZIP_DEFLATED), "m"))


def test_a_field_added_since_the_file_was_written_takes_its_default():
    assert RISING.unpack(LINES.pack(Line(2.0)), "m") == Rising(2.0, offset=0.5)


def test_a_renamed_field_reads_the_same_file():
    @dataclass(frozen=True)
    class Ramp:
        rate: float

    renamed = Format(Ramp, [Layout(Ramp, rate="slope").of_kind(Part, "line")])
    assert renamed.unpack(LINES.pack(Line(2.0)), "m") == Ramp(2.0)
    with pytest.raises(TypeError, match=r"differ in \['rate', 'slope'\]"):
        Layout(Ramp, slope="slope")


def test_an_older_file_passes_through_the_later_migrations_only():
    def double(tree):
        tree["slope"] *= 2

    def add_one(tree):
        tree["slope"] += 1

    second, third = Format(Line, LAYOUTS, [double]), Format(Line, LAYOUTS, [double, add_one])
    assert [third.unpack(older.pack(Line(5.0)), "m").slope for older in (LINES, second, third)] == [11, 6, 5]


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(ModelFileError, match=r"m\.softsense comes from a newer softsense.*Upgrade"):
        MODELS.unpack(rezip({"header.json": json.dumps({"version": 99})}), "m.softsense")


def test_damage_to_any_byte_is_refused_or_harmless():
    refused = 0
    for place in range(len(DATA)):
        damaged = bytearray(DATA)
        damaged[place] ^= 1 << place % 8
        try:
            assert_intact(MODELS.unpack(bytes(damaged), "m"))
        except ModelFileError:
            refused += 1
    assert refused > len(DATA) / 2


def test_a_file_cut_short_is_refused():
    for length in range(0, len(DATA), 7):
        with pytest.raises(ModelFileError, match="softsense model"):
            MODELS.unpack(DATA[:length], "m")


@pytest.mark.parametrize(
    ("cls", "data", "message"),
    [
        (Model, b"time,a\n1,2\n", "not a softsense model"),
        (Model, rezip({"value.json": b"{}"}), "checksum"),
        (Model, rezip({"arrays/0.npy": bytes(5_000_000)}, zipfile.ZIP_DEFLATED), "unpacks to more than"),
        (Model, rezip({}, zipfile.ZIP_BZIP2), "compression"),
        (Line, DATA, "damaged"),
        (Rising, LINES.pack(Line(-1.0)), "the slope is negative"),
    ],
    ids=["csv", "edited", "swollen", "bzip2", "another class", "invalid"],
)
def test_other_files_are_refused_with_the_cause(cls, data, message):
    with pytest.raises(ModelFileError, match=message):
        Format(cls, LAYOUTS).unpack(data, "m")


def test_an_array_that_claims_more_than_it_holds_is_refused_even_under_a_sound_checksum():
    with zipfile.ZipFile(io.BytesIO(DATA)) as zipped:
        members = {name: zipped.read(name) for name in ("value.json", "arrays/0.npy")}
    members["arrays/0.npy"] = members["arrays/0.npy"].replace(
        b"(3, 2), }" + b" " * 14, b"(3, 200000000000000), }"
    )
    header = json.dumps({"version": 1, "sha256": archive._digest(members)})
    with pytest.raises(ModelFileError, match="damaged"):
        MODELS.unpack(rezip({"header.json": header, **members}), "m")


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_real_model_with_damaged_entries_is_refused_or_the_same(tmp_path, method):
    plant, path, rng = reactor(days=10), tmp_path / "m.softsense", np.random.default_rng(0)
    SoftSensor("phenol", method=method).fit(plant.process, plant.lab).save(path)
    data, refused = path.read_bytes(), 0
    for place in rng.integers(data.index(b"PK\1\2"), len(data), 150):  # the archive's directory
        path.write_bytes(data[:place] + rng.bytes(2) + data[place + 2 :])
        try:
            SoftSensor.load(path).save(path)
            assert path.read_bytes() == data
        except ModelFileError:
            refused += 1
    assert 0 < refused < 150


def test_objects_are_never_pickled():
    with pytest.raises(ValueError, match="allow_pickle"):
        LINES.pack(Table(np.array([{}], dtype=object)))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelFileError, match=r"absent\.softsense"):
        MODELS.load(tmp_path / "absent.softsense")
