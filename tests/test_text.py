import re
import unicodedata

import numpy as np
import pytest
from conftest import NOVEL, TEXT

from moby_rnn import MobyError
from moby_rnn.text import decoding, reading
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.corpus import Corpus, encode_document, line_hashes

FRENCH = "Où est l'été ? Déjà passé.\nÇa va, 한글!\n"


def clean(blocks, folded=True, lines=False):
    alphabet, ids = encode_document(blocks, folded, lines)
    return alphabet.decode(ids)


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
    monkeypatch.setattr(decoding, "BLOCK", block)
    (tmp_path / "file").write_bytes(saved)
    for lines in (False, True):
        assert clean(reading.read(tmp_path / "file", "utf-8"), lines=lines) == clean(
            [FRENCH], lines=lines
        )
    verbatim = clean(reading.read(tmp_path / "file", "utf-8"), folded=False)
    assert verbatim == (FRENCH.replace(" ", "\u00a0") if b"\xc2\xa0" in saved else FRENCH)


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
