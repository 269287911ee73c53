import re
import unicodedata

import numpy as np
import pytest
from conftest import NOVEL, TEXT

from moby_rnn import MobyError
from moby_rnn.text import reading
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.corpus import Corpus, encode_document, line_hashes

FRENCH = "Où est l'été ? Déjà passé.\nÇa va, 한글!\n"


def clean(blocks, folded=True, lines=False):
    alphabet, ids = encode_document(blocks, folded, lines)
    return alphabet.decode(ids)


@pytest.mark.parametrize("folded", [False, True])
@pytest.mark.parametrize("listed", [False, True])
def test_lines_encoded_together_equal_each_alone(folded, listed, rng):
    alphabet = Alphabet.learn(["ab s,."], folded, listed)
    lines = ["".join(rng.choice([*"ab  ,.ß鲸\u00ad\t"], rng.integers(8))) for _ in range(500)]
    alone = [
        alphabet.joined(alphabet.encode_blocks([line], trim=True, mark_foreign=True))
        for line in lines
    ]
    ids, lengths = alphabet.encode_lines(lines)
    assert lengths.tolist() == [len(own) for own in alone]
    np.testing.assert_array_equal(ids, np.concatenate(alone))
    assert alphabet.encode_lines([""])[1].tolist() == [0]


def test_the_novel_folds_by_moby_rnns_rule():
    alphabet, ids = encode_document(reading.read_string(NOVEL), True, False)
    assert (len(alphabet), len(ids)) == (40, 1_161_250)
    assert alphabet.decode(ids) == re.sub("[^A-Z0-9.!?]+", " ", NOVEL.upper()).strip()


@pytest.mark.parametrize(
    ("text", "folded"),
    [
        ("Déjà vu, ça!", "DÉJÀ VU ÇA!"),
        ("नमस्ते, दुनिया।", "नमस्ते दुनिया।"),
        ("天下大势，分久必合。", "天下大势 分久必合。"),
        ("soft\u00adly, straße ❤️", "SOFTLY STRASSE"),
    ],
)
def test_other_scripts_survive_folding(text, folded):
    assert clean([text]) == folded


@pytest.mark.parametrize("block", [1, 2, 3, 7, 1 << 20])
@pytest.mark.parametrize(
    "saved",
    [
        FRENCH.encode("utf-8-sig"),
        FRENCH.replace("\n", "\r\n").encode(),
        FRENCH.replace("\n", "\r").encode(),
        unicodedata.normalize("NFD", FRENCH).encode(),
        FRENCH.replace(" ", "\u00a0").encode(),
    ],
    ids=["bom", "crlf", "cr", "nfd", "nbsp"],
)
def test_files_as_people_save_them(saved, block, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", block)
    (tmp_path / "file").write_bytes(saved)
    for lines in (False, True):
        assert clean(reading.read(tmp_path / "file", "utf-8"), lines=lines) == clean(
            [FRENCH], lines=lines
        )
    verbatim = clean(reading.read(tmp_path / "file", "utf-8"), folded=False)
    assert verbatim == (FRENCH.replace(" ", "\u00a0") if b"\xc2\xa0" in saved else FRENCH)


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
    monkeypatch.setattr(reading, "BLOCK", 4)
    (tmp_path / "bad.txt").write_bytes(data)
    with pytest.raises(MobyError, match=rf"bad\.txt .* offset {offset}\b.*encoding"):
        list(reading.read(tmp_path / "bad.txt", "utf-8"))


def test_a_folder_is_read_in_order_without_its_clutter(tmp_path):
    files = {"b.txt": b"two\n", "a.txt": b"one", "c/d.md": b"\xef\xbb\xbfthree"}
    for name, data in (files | dict.fromkeys([".DS_Store", ".git/x", "Thumbs.db"], b"\0")).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert "".join(reading.read(tmp_path, "utf-8")) == "one\ntwo\nthree"


def test_a_corpus_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(reading.MAX_CORPUS_BYTES + 10**8)
    with pytest.raises(MobyError, match=r"2\.1 GB and the limit is 2 GB"):
        reading.read_corpus(tmp_path / "huge", "utf-8")


def test_too_many_symbols_are_refused():
    with pytest.raises(MobyError, match="70,000 different"):
        Alphabet.learn(["".join(chr(0x20000 + n) for n in range(70_000))], False, False)


@pytest.mark.parametrize("text", ["", "a", "--- ***"])
@pytest.mark.parametrize("lines", [False, True])
def test_too_little_text_is_refused(text, lines):
    with pytest.raises(MobyError, match="too few"):
        Corpus.split(*encode_document([text], True, lines), 0.05, 0.05)


def test_a_list_is_split_into_shuffled_whole_lines():
    items = sorted({word.upper() for word in re.findall("[a-z]+", TEXT)})
    alphabet, ids = encode_document(["\n" + " \n\n ".join(items)], True, True)
    corpus = Corpus.split(alphabet, ids, 0.1, 0.1)
    parts = [alphabet.decode(p.ids) for p in (corpus.train, corpus.validation, corpus.test)]
    assert all(part.endswith("\n") for part in parts)
    assert sorted("".join(parts).splitlines()) == items != "".join(parts).splitlines()
    assert parts[2].count("\n") == pytest.approx(len(items) / 10, abs=1)
    assert np.array_equal(
        np.unique(line_hashes(alphabet, corpus.ids)), np.sort(line_hashes(alphabet, ids))
    )


def test_encoding_does_not_depend_on_where_blocks_are_cut(rng):
    for _ in range(200):
        text = "".join(rng.choice(list("ab, \n"), 20))
        cuts = sorted(rng.integers(21, size=3))
        blocks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, 20], strict=True)]
        items = [re.sub("[, ]+", " ", line).strip() for line in text.upper().split("\n")]
        assert clean(blocks) == " ".join(filter(None, items))
        assert clean(blocks, lines=True) == "".join(item + "\n" for item in items if item)
        assert clean(blocks, False, True) == "".join(f"{x}\n" for x in text.split("\n") if x)
