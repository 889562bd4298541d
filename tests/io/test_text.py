"""The text plumbing and the compiled scanner."""

import gzip
import sys
import tracemalloc

import numpy as np
import pytest

from sniafom.errors import ReadError
from sniafom.io import read
from sniafom.io._scan import scan
from sniafom.io.text import TextFile


@pytest.mark.parametrize("digits", [3, 6, 9, 15, 16, 18])
def test_scanner_gives_the_bits_of_float(digits):
    rng = np.random.default_rng(digits)
    values = rng.normal(size=5000) * 10 ** rng.uniform(-200, 200, 5000)
    words = [f"{value:.{digits}e}" for value in values]
    np.testing.assert_array_equal(scan("\n".join(words), 1, None), [float(word) for word in words])


def test_scanner_declines_ties_and_extremes():
    for word in ("9007199254740993", "1e23", "1e-320", "1e400", "1" * 20, "1e99999999999999999999"):
        assert scan(word, 1, None) is None


def test_scanner_never_disagrees_with_numpy():
    rng = np.random.default_rng(1)
    pieces = [*"12", "0", "75", *".e-+,# \t\n", " ", ",", "\n"]
    accepted = 0
    for _ in range(20_000):
        text = "".join(rng.choice(pieces, 6))
        for separator in (None, ","):
            values = scan(text, 2, separator)
            if values is not None and values.size:
                lines = [line.partition("#")[0].rstrip(" \t,") for line in text.split("\n")]
                expected = np.loadtxt(lines, delimiter=separator, ndmin=2)
                np.testing.assert_array_equal(values.reshape(-1, 2), expected, repr(text))
                accepted += 1
    assert accepted > 200


def test_line_numbers_far_into_a_file(tmp_path):
    lines = ["# comment", "", *["1.25 2.5 3.75"] * 50_000]
    lines[40_000] = "1 two 3"
    (tmp_path / "a").write_text("\n".join(lines))
    with TextFile(tmp_path / "a") as file, pytest.raises(ReadError, match="line 40001: 'two'"):
        file.numbers(3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        ("time B\n1 -19\n".encode("utf-16"), "not UTF-8"),
        (gzip.compress(b"1 2 3\n1 3 4\n" * 999)[:-20], "cut short"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "cannot be read as HDF5"),
        (b"<html>Not found</html>", "no rows of numbers"),
        (b'{"a": {\n"data": [1,', "line 2 is not valid JSON"),
        (b'{"a":' * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_models(tmp_path, content, message):
    (tmp_path / "model.dat").write_bytes(content)
    with pytest.raises(ReadError, match=rf"model\.dat.*{message}"):
        read(tmp_path / "model.dat")


def test_zstandard(tmp_path):
    name = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    packed = pytest.importorskip(name).compress(b"time B\n1 -19\n2 -18\n")
    (tmp_path / "a.txt.zst").write_bytes(packed)
    assert read(tmp_path / "a.txt.zst").time.size == 2
    (tmp_path / "a.txt.zst").write_bytes(packed[:4] + bytes(reversed(packed)))
    with pytest.raises(ReadError, match="damaged"):
        read(tmp_path / "a.txt.zst")


def test_missing_file_and_plain_folder(tmp_path):
    with pytest.raises(ReadError, match="absent: there is no such file"):
        read(tmp_path / "absent")
    with pytest.raises(ReadError, match="not the folder of one run"):
        read(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_limit_comes_before_the_memory(tmp_path, pack):
    (tmp_path / "big").write_bytes(pack(b"1 2 0\n1 3 0\n") + pack(b"1 2 0\n" * 10**6) * 4)
    scan("1", 1, None)
    with pytest.raises(ReadError):
        read(tmp_path / "absent")  # Import the readers first.
    tracemalloc.start()
    try:
        with pytest.raises(ReadError, match="limit of 10,000,000 values"):
            read(tmp_path / "big", max_values="1e7")
        assert tracemalloc.get_traced_memory()[1] < 8 * 10**7 / 10
    finally:
        tracemalloc.stop()
