"""The text plumbing and the compiled scanner."""

import gzip
import random
import sys
import tracemalloc

import numpy as np
import pytest

from sniafom.errors import ReadError
from sniafom.io import _scan, read
from sniafom.io.lines import IGNORED, NUMBER, TEXT, Block, data_lines, to_number
from sniafom.io.text import TextFile, parse_tidy


def scan(text, width, separator):
    return _scan.scan(text, bytes([NUMBER] * width), separator, [])


@pytest.mark.parametrize("digits", [3, 6, 9, 15, 16, 18])
def test_scanner_gives_the_bits_of_float(digits):
    rng = np.random.default_rng(digits)
    values = rng.normal(size=5000) * 10 ** rng.uniform(-200, 200, 5000)
    words = [f"{value:.{digits}e}" for value in values]
    np.testing.assert_array_equal(scan("\n".join(words), 1, None), [float(word) for word in words])


def test_scanner_on_ties_and_extremes():
    for word in ("9007199254740993", "1e23", "1e-320", "1e400", "1" * 20, "1e99999999999999999999"):
        assert scan(word, 1, None) == float(word)


@pytest.mark.parametrize("separator", [None, ",", ";"])
@pytest.mark.parametrize("kind", [NUMBER, TEXT, IGNORED])
def test_scanner_never_disagrees_with_reading_line_by_line(separator, kind):
    rng = random.Random(1)
    pieces = [*"12", "0", "75", "nan", "B", *'.e-+#" \n[]', *(separator or " \t") * 3]
    accepted = 0
    for _ in range(20_000):
        text, words = "".join(rng.choices(pieces, k=6)), []
        values = parse_tidy(Block(1, text), bytes([kind, NUMBER]), words)
        if values is None:
            continue
        rows = [line.cells(2) for line in data_lines(Block(1, text))]
        for (first, second), cells in zip(values.reshape(-1, 2), rows, strict=True):
            assert len(cells) == 2, repr(text)
            np.testing.assert_equal(second, to_number(cells[1].strip()), repr(text))
            if kind == NUMBER:
                np.testing.assert_equal(first, to_number(cells[0].strip()), repr(text))
            elif kind == TEXT:
                assert words[int(first)].strip() in (cells[0].strip(), cells[0].replace(".", ","))
            accepted += 1
    assert accepted > 100


def test_more_words_than_the_scanner_remembers():
    names, words = [f"sn{i % 9000}" for i in range(20_000)], ["earlier"]
    places = _scan.scan("\n".join(names), bytes([TEXT]), None, words)
    assert [words[int(place)] for place in places] == names


@pytest.mark.parametrize("number", ["-18.250", "1.5000e-02", "1.5D+10"])
def test_a_file_cut_inside_its_last_number(tmp_path, number):
    def last(text):
        (tmp_path / "a").write_text(f"1 {number}\n" * 6 + f"1 {text}")
        with TextFile(tmp_path / "a") as file:
            return file.numbers(2)[-1, 1]

    assert last(number) == to_number(number)
    assert last("2\n") == 2
    for length in range(2, len(number)):
        with pytest.raises(ReadError, match="line 7"):
            last(number[:length])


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
