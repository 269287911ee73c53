import pytest

from moby_rnn import MobyError
from moby_rnn.text.alphabet import Alphabet


def test_the_erased_share_is_of_visible_characters():
    text = ["ab, c\u00add\n", "\te-fgh"]
    assert Alphabet.learn(text, True, False).erased_share == 2 / 10
    assert Alphabet.learn(text, False, False).erased_share == 0


def test_folding_refuses_a_text_that_it_would_destroy():
    Alphabet.learn(["four,"], True, False).check_erased()
    with pytest.raises(MobyError, match=r"erase 42\.9% .*=verbatim"):
        Alphabet.learn(["CC(=O)O\n" * 9], True, True).check_erased()


@pytest.mark.parametrize("text", ["वर्ष १९४७", "سال ۱۴۰۲", "ปี ๒๕๖๗", "二〇二四年", "ROOM ٤٢"])
def test_a_script_keeps_its_digits(text):
    assert Alphabet.learn([text], True, False).normalise(text) == text


def test_folding_keeps_a_parents_symbols():
    text = "plain words " * 500 + "café"
    assert "É" not in Alphabet.learn([text], True, False).symbols
    child = Alphabet.learn([text], True, False, keep="ÉÑ")
    assert (child.symbols[-2:], child.erased_share) == ("ÉÑ", 0)
    assert child.decode(child.encode(text)).endswith(" CAFÉ")


@pytest.mark.parametrize(
    ("folded", "lines", "whole", "trimmed"),
    [
        (True, False, " STRASSE 鲸 AB ", "STRASSE 鲸 AB"),
        (True, True, "\nSTRASSE 鲸\nAB ", "STRASSE 鲸\nAB\n"),
        (False, True, "\n straße, 鲸 \n,\na\u00adb-", " straße, 鲸 \n,\na\u00adb-\n"),
    ],
)
def test_a_text_is_normalised_alike_whole_and_in_blocks(folded, lines, whole, trimmed):
    alphabet, text = Alphabet.learn(["ab"], folded, lines), "\n\n straße, 鲸 \n,\n\na\u00adb-"
    assert alphabet.normalise(text) == whole
    assert alphabet.encode(text)[whole.index("鲸")] == len(alphabet)
    for cut in range(len(text)):
        assert "".join(alphabet.normalise_blocks([text[:cut], text[cut:]])) == trimmed
