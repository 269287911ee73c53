import re
import unicodedata

import pytest
from conftest import NOVEL
from texts import encode_document

from moby_rnn import MobyError
from moby_rnn.text import decoding, reading
from moby_rnn.text.alphabet import Alphabet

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


def test_encoding_does_not_depend_on_where_blocks_are_cut(rng):
    for _ in range(200):
        text = "".join(rng.choice(list("ab, \n"), 20))
        cuts = sorted(rng.integers(21, size=3))
        blocks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, 20], strict=True)]
        items = [re.sub("[, ]+", " ", line).strip() for line in text.upper().split("\n")]
        assert clean(blocks) == " ".join(filter(None, items))
        assert clean(blocks, lines=True) == "".join(item + "\n" for item in items if item)
        assert clean(blocks, False, True) == "".join(f"{x}\n" for x in text.split("\n") if x)
