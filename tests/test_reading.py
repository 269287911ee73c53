"""Files, folders, streams, lists and tables, as people have them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import unicodedata
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from moby_rnn import MobyError
from moby_rnn.text import decoding, gutenberg, reading
from moby_rnn.text.names import refuse_file_name

BOOK = "Chapter 1\n\nCafé *** closed.\n"
ROWS = ['He said "no", twice', "two\nlines; 鲸", "007"]


def text_of(source, **options):
    return "".join(reading.read(source, **options))


@pytest.fixture
def save(tmp_path):
    def write(name, data):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("data", "offset"),
    [
        ("ééé it".encode() + b"\x92s", 9),
        ("text".encode("utf-16"), 0),
        ("text".encode("utf-16-le"), 1),
        (b"abcdefg\xe2\x82", 7),
        (b"ELF\x02\x01\x00\x00", 5),
    ],
)
def test_bad_bytes_are_located(data, offset, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK", 4)
    (tmp_path / "bad.txt").write_bytes(data)
    with pytest.raises(MobyError, match=rf"bad\.txt .* offset {offset}\b.*encoding"):
        list(reading.read(tmp_path / "bad.txt", "utf-8"))


def test_a_folder_is_read_in_order_without_its_clutter(tmp_path):
    files = {"b.txt": b"two\n", "a.txt": b"one", "c/d.md": b"\xef\xbb\xbfthree"}
    for name, data in (files | dict.fromkeys([".DS_Store", ".git/x", "Thumbs.db"], b"\0")).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert "".join(reading.read(tmp_path, "utf-8")) == "one\ntwo\nthree"


def test_reading_loses_no_character(save, rng, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK", 5)
    codes = [*range(1, 13), *range(14, 0x400), 0x2028, 0x1F600, 0x9CB8, 0x1100, 0x1161, 0xFFFD]
    for _ in range(100):
        text = "".join(map(chr, rng.choice(codes, 60))) + "\n*** a, b\n\n  "
        sources = text, save("a.txt", text), save("a.gz", gzip.compress(text.encode()))
        for source in (*sources, io.BytesIO(text.encode())):
            assert text_of(source) == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_files(suffix, packer, save, monkeypatch):
    data = packer.compress(BOOK.encode() * 100)
    assert text_of(save(f"a.txt.{suffix}", data)) == BOOK * 100
    assert text_of(save(f"a.csv.{suffix}", packer.compress(b"a,b\n1,2")), column="b") == "2\n"
    with pytest.raises(MobyError, match="is compressed: unpack it"):
        text_of(io.BytesIO(data))
    for bad in (data[:-9], BOOK):
        with pytest.raises(MobyError, match="cut short, damaged or not a"):
            text_of(save(f"bad.{suffix}", bad))
    monkeypatch.setattr(reading, "MAX_CORPUS_BYTES", 2 * len(data))
    with pytest.raises(MobyError, match="more than the limit"):
        reading.check_corpus_size(save(f"a.txt.{suffix}", data))


def test_a_corpus_past_the_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge").open("wb") as sparse:  # all NULs, so reading it would fail otherwise
        sparse.truncate(reading.MAX_CORPUS_BYTES + 1)
    with pytest.raises(MobyError, match="limit of 2 GB"):
        next(reading.Reader().read_corpus(tmp_path / "huge"))
    monkeypatch.setattr(reading, "MAX_CORPUS_BYTES", 9)
    with pytest.raises(MobyError, match="limit"):
        list(reading.Reader().read_corpus(io.BytesIO(b"0123456789")))


def test_what_is_not_text_gets_its_real_cure(save, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", BOOK)
    with pytest.raises(MobyError, match="unpack it"):
        text_of(tmp_path / "a.zip")
    for folder, name in (("a", "cover.jpg"), ("b", "__pycache__/m.pyc")):
        save(f"{folder}/One.TXT", BOOK)
        save(f"{folder}/{name}", b"\xff\xd8\xff\xe0\x00\x10JFIF")
        with pytest.raises(MobyError, match=f"{Path(name).name} is not text.*include") as error:
            text_of(tmp_path / folder)
        assert "encoding" not in str(error.value)
        assert text_of(tmp_path / folder, include="*.txt") == BOOK


def test_include(save, tmp_path):
    for name in ("a.py", "b.md", "sub/c.py", "sub/d.md"):
        save(name, name)
    wanted = {"**/*.py": "a.py\nsub/c.py", "sub/*": "sub/c.py\nsub/d.md", "d.*": "sub/d.md"}
    assert {pattern: text_of(tmp_path, include=pattern) for pattern in wanted} == wanted
    with pytest.raises(MobyError, match="matches include"):
        text_of(tmp_path, include="*.txt")


def test_no_subfolder_is_skipped_in_silence(save, tmp_path, monkeypatch):
    folder, link = save("texts/a.txt", "a").parent, tmp_path / "texts/more"
    other = save("other/b.txt", "b")
    for target, message in ((other.parent, "link to a folder"), ("gone", "broken link")):
        link.symlink_to(target)
        with pytest.raises(MobyError, match=f"more is a {message}"):
            text_of(folder)
        link.unlink()
    link.symlink_to(other)
    assert text_of(folder) == "a\nb"

    def iterdir(path, real=Path.iterdir):  # permissions do not bind root
        if path.name == "other":
            raise PermissionError(13, "Permission denied", os.fspath(path))
        return real(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.raises(MobyError, match=r"cannot read .*other \(Permission denied"):
        text_of(tmp_path)


def test_a_few_bad_bytes_can_be_replaced(save, caplog):
    path = save("a.txt", "é".encode() + b"\x92s")
    with pytest.raises(MobyError, match="encoding_errors=replace"):
        text_of(path)
    with caplog.at_level("INFO"):
        assert text_of(path, encoding_errors="replace") == "é\ufffds"
    assert "U+FFFD: 1" in caplog.text


def test_lone_surrogates_never_reach_a_model():
    with pytest.raises(MobyError, match=r"U\+D83D.*encoding_errors=replace"):
        list(reading.Reader().read_corpus("a\ud83d b\ude00"))
    blocks = reading.Reader(encoding_errors="replace").read_corpus("a\ud83d b\ude00")
    assert "".join(blocks) == "a\ufffd b\ufffd"


@pytest.mark.parametrize(
    "mark",
    [
        "*** {} OF THE PROJECT GUTENBERG EBOOK A TALE ***",
        "***{} OF THIS PROJECT GUTENBERG ETEXT A TALE***",
        " *** {} of the Project Gutenberg eBook 12 *** ",
        "*** {} OF THE COPYRIGHTED PROJECT GUTENBERG EBOOK A VERY\nLONG TITLE ***",
    ],
)
def test_only_the_book_is_read(mark, save, tmp_path, caplog):
    whole = f"Header\n{mark.format('START')}\n{BOOK}{mark.format('END')}\nLicence\n"
    save("a.txt", whole.replace("\n", "\r\n").encode("utf-8-sig"))
    save("b.txt", "Mine\n")
    save("c.txt", whole)
    with caplog.at_level("INFO"):
        assert text_of(tmp_path) == BOOK + "Mine\n" + BOOK
    assert f"END lines left out: {2 * (len(whole) - len(BOOK))}" in caplog.text
    assert text_of(whole + whole) == BOOK + BOOK
    assert text_of(whole, trim=False) == whole


START, END = (f"*** {word} OF THE PROJECT GUTENBERG EBOOK ***\n" for word in ("START", "END"))
HEADER = "The Project Gutenberg eBook of Tides\n" + "Release date: soon\n" * 200 + START
LICENCE = END + "Terms\n" * 3000 + "Subscribe to hear about new\neBooks.\n\n"


def test_books_and_the_text_between_them_are_found_wherever_blocks_are_cut(rng):
    for _ in range(30):
        sizes, size = (2 ** rng.uniform(0, 13, 5)).astype(int), rng.integers(100, 50_000)
        parts = [f"{number}{BOOK}" * count for number, count in enumerate(sizes)]
        text = f"{{}}{HEADER}{{}}{LICENCE}{{}}{HEADER}{{}}{LICENCE}{{}}".format(*parts)
        notes, blocks = Counter(), (text[at : at + size] for at in range(0, len(text), size))
        kept = list(gutenberg.books(blocks, notes))
        assert "".join(kept) == "".join(parts)
        assert notes.total() == 2 * len(HEADER + LICENCE)
        assert max(map(len, kept)) < 4 * gutenberg.LONGEST + size


def test_a_users_own_text_is_not_taken_for_a_header_or_a_licence():
    own = BOOK * 200
    for text in (own + START + BOOK + END + own, BOOK + END + BOOK):  # which only quote the marks
        assert text_of(text) == text
    assert text_of(START + BOOK + END + own) == BOOK + own
    assert text_of(START + BOOK + END + "Licence\n" * 3000) == BOOK
    assert text_of(BOOK + LICENCE) == BOOK


def table(delimiter=",", **options):
    text = io.StringIO()
    rows = [["id", "Text", "label"], *([n, row, "x"] for n, row in enumerate(ROWS))]
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", table()),
        ("a.csv", "\ufeffsep=;\n" + table(";")),
        ("a.csv", "Text,,\n,,\n" + table(quoting=csv.QUOTE_ALL) + ",,\n\n"),
        ("a.tsv", table("\t")),
        ("a.txt", table("|")),
        ("a.jsonl", "\n\n".join(json.dumps({"id": 1, "text": row}) for row in ROWS)),
        ("a.json", "".join(json.dumps({"text": row}, ensure_ascii=False) + "\r\n" for row in ROWS)),
    ],
    ids=["plain", "semicolons", "title", "tabs", "bars", "escaped", "unescaped"],
)
def test_a_column_as_running_text_and_as_a_list(name, data, save, caplog):
    path = save(name, data)
    assert text_of(path, column="text") == "".join(row + "\n" for row in ROWS)
    with caplog.at_level("INFO"):
        items = text_of(path, column="text", lines=True).splitlines()
    assert items == [row.replace("\n", " ") for row in ROWS]
    assert "line ends inside items read as spaces: 1" in caplog.text


def test_tables_that_need_no_column_or_hold_plain_quotes(save):
    assert text_of(save("a.csv", 'name\nAnn\n"Lee, Bo"\nCy, Jr\n')) == "Ann\nLee, Bo\nCy, Jr\n"
    assert text_of(save("a.jsonl", '{"n": 1.50}\n{"n": null}\n{"n": "a"}')) == "1.50\na\n"
    raw = save("a.tsv", 'id\ttext\n1\t"No," he said\n2\t"Why\n')
    assert text_of(raw, column="text") == '"No," he said\n"Why\n'


@pytest.mark.parametrize(
    ("name", "data", "column", "message"),
    [
        ("a.csv", "My table\n" + table(), None, "columns 'id', 'Text', 'label': set column"),
        ("a.jsonl", '{"id": 1, "text": "a"}', None, "columns 'id', 'text': set column"),
        ("a.csv", table(), "body", "no column 'body'.*'Text'"),
        ("a.csv", "a,b\n1,2\n1,2,3\n1,2", "b", "line 3: the header has 2 cells and this row 3"),
        ("a.csv", "a,b\n1,2\n1,2\nTotal", "a", "line 4: .* this row 1"),
        ("a.csv", 'a,b\n1,2\n1,"open\n1,2', "b", "line 3: unexpected end"),
        ("a.csv", "a,a\n1,2", "a", "2 columns named"),
        ("a.jsonl", '{"a": "x"}\n{"a": ', "a", "line 2 is not a whole JSON object"),
        ("a.jsonl", '{"a": ["x"]}', "a", "line 1: 'a' is a list"),
    ],
)
def test_an_ambiguous_table_is_refused(name, data, column, message, save):
    with pytest.raises(MobyError, match=message):
        text_of(save(name, data), column=column)


@pytest.mark.parametrize("column", [None, "text"])
@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_table_with_pandas_unnamed_index(name, mark, column, save):
    path = save(name, ",text\n0,the sea\n1,a whale\n".replace(",", mark))
    assert text_of(path, column=column) == "the sea\na whale\n"


def test_stray_quotes_join_no_rows_and_empty_cells_keep_their_place_for_scoring(save):
    path = save("a.tsv", 'id\ttext\n1\t"Ahoy\n2\t\n3\tthere"\n')
    assert text_of(path, column="text") == '"Ahoy\nthere"\n'
    assert text_of(path, column="text", trim=False) == '"Ahoy\n\nthere"\n'


def test_a_binary_file_of_an_unknown_kind_is_called_binary(save):
    with pytest.raises(MobyError, match="is binary"):
        text_of(save("a.unknown", b"PAR1\x99\0"))


def test_a_data_frame_is_not_read_as_its_column_names():
    class DataFrame(list):
        ndim = 2

    with pytest.raises(MobyError, match="the text is DataFrame"):
        text_of(DataFrame(["text", "label"]))


def test_a_list_of_strings():
    assert text_of(["a\r\n", "b\nc", "d"], lines=True) == "a\nb c\nd\n"
    for source, message in (([1], "item 0 is int"), (b"abc", "is bytes"), (None, "is NoneType")):
        with pytest.raises(MobyError, match=message):
            text_of(source)


def test_a_live_pipe_gives_each_line_as_it_comes():
    out, into = os.pipe()
    with open(out, "rb") as stream, open(into, "wb", buffering=0) as writer:
        writer.write(b"one\r\n")
        assert next(reading.read(stream, trim=False)) == "one\n"


def test_file_names_are_told_from_short_texts(save, tmp_path, monkeypatch):
    save("sea/README", "a")
    save("Makefile", "a")
    monkeypatch.chdir(tmp_path)
    for name in ("my_boook.txt", "sea/README", "sea/", "./my book.txt", r"C:\My books\a.csv.gz"):
        with pytest.raises(MobyError, match=r"pathlib\.Path"):
            refuse_file_name(name)
    for text in (
        "sea",
        "Makefile",
        "and/or",
        "example.com",
        "See notes.txt",
        "Mr. X.",
        "3.14",
        "",
        "...",
    ):
        refuse_file_name(text)
    for name in ("sea", "data/bokos", "my book.txt", "main.rs"):
        with pytest.raises(MobyError, match=r"pathlib\.Path"):
            refuse_file_name(name, corpus=True)
    refuse_file_name("Call me Ishmael.", corpus=True)
