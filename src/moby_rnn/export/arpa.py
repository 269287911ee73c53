"""Write an n-gram as an ARPA file, whose words are single characters.

ARPA lists p(k | c) for each n-gram that was seen, and gives the others backoff(c) · p(k | c').
That is our interpolation, since the weight of an unseen n-gram is 0. `<s>` stands for the fresh
context and `</s>` for a line end, so they repeat the n-grams that start or end with those.
"""

import itertools
import logging
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from moby_rnn.models.trained import Trained

log = logging.getLogger(__name__)
KENLM_ORDER = 6  # the most that KenLM reads, unless it was built for more
_NAMES = {" ": "<space>", "\n": "<newline>", "\t": "<tab>"}
_BLOCK = 1 << 16


def word(character: str) -> str:
    """A character's word in the file."""
    if not character.isspace():
        return character
    return _NAMES.get(character, f"<U+{ord(character):04X}>")


class _Rows(NamedTuple):
    """Some n-grams of one length, and the words that replace their first and last symbols."""

    nodes: np.ndarray
    first: str = ""
    last: str = ""


def write_arpa(model: Trained, stream: BinaryIO) -> None:
    table = _Table(model)
    longer = [table.rows(nodes) for nodes in table.levels[1:]]
    counts = [sum(len(rows.nodes) for rows in level) for level in longer]
    order = len(longer) + 1
    unigrams = table.unigrams()
    sections: list[Iterator[str]] = [iter(unigrams)]
    sections += [table.lines(level, n, n < order) for n, level in enumerate(longer, 2)]
    if order == 1:  # KenLM needs a bigram, so repeat what backing off would give
        counts = [1]
        sections.append(iter([f"{table.end_log_prob():.7f}\t<s> </s>\n"]))
    if order > KENLM_ORDER:
        log.warning(
            "the model has order %d, and KenLM as it is usually built reads up to %d: install "
            "it with MAX_ORDER=%d in the environment, or train with order=%d",
            *(order, KENLM_ORDER) * 2,
        )
    sizes = "".join(f"ngram {n}={size}\n" for n, size in enumerate([len(unigrams), *counts], 1))
    stream.write(f"\\data\\\n{sizes}".encode())
    for n, section in enumerate(sections, 1):
        for text in itertools.chain([f"\n\\{n}-grams:\n"], section):
            stream.write(text.encode(errors="backslashreplace"))
    stream.write(b"\n\\end\\\n")


class _Table:
    """The trie of models/ngram/trie.py, with each node's parent and whole probability."""

    def __init__(self, model: Trained) -> None:
        shape, trie = model.predictor.dump()
        symbols, children = model.alphabet.symbols, trie["children"]
        self.symbol, self.backoff, self.fresh = trie["symbol"], trie["backoff"], shape["fresh"]
        self.words = np.array([word(symbol) for symbol in symbols], object)
        self.is_list = model.alphabet.lines
        self.end = symbols.find("\n" if "\n" in symbols else " ")  # folding makes a space of it

        nodes = np.arange(len(self.symbol), dtype=np.int32)
        self.parent = np.concatenate([nodes[:1], nodes.repeat(np.diff(children))])
        self.prob = np.full(len(nodes), 1 / len(symbols))
        self.opens = nodes == self.fresh  # whether the n-gram starts with the fresh context
        self.opens[0] = False
        self.levels: list[np.ndarray] = []
        level = slice(children[0], children[1])
        while level.start < level.stop:
            parent, shorter = self.parent[level], trie["shorter"][level]
            self.prob[level] = trie["weight"][level] + self.backoff[parent] * self.prob[shorter]
            self.opens[level] |= self.opens[parent]
            self.levels.append(nodes[level])
            level = slice(children[level.start], children[level.stop])

        # By id, and last for any character that the alphabet lacks.
        self.unigram = np.full(len(symbols) + 1, float(self.backoff[0]) / len(symbols))
        self.unigram[self.symbol[self.levels[0]]] = self.prob[self.levels[0]]

    def end_log_prob(self) -> float:
        return float(_log10(self.unigram[self.end]))

    def unigrams(self) -> list[str]:
        backoff = np.ones(len(self.unigram))
        backoff[self.symbol[self.levels[0]]] = self.backoff[self.levels[0]]
        rows = [*zip(_log10(self.unigram), [*self.words, "<unk>"], _log10(backoff), strict=True)]
        if self.is_list:
            del rows[self.end]
        rows.append((-99, "<s>", _log10(self.backoff[self.fresh]) if self.fresh else 0))
        rows.append((self.end_log_prob(), "</s>", 0))
        return [f"{p:.7f}\t{name}\t{b:.7f}\n" for p, name, b in rows]

    def rows(self, nodes: np.ndarray) -> list[_Rows]:
        """A list's line end is only ever `<s>` or `</s>`. In prose it is a symbol as well."""
        opens, ends = self.opens[nodes], self.symbol[nodes] == self.end
        firsts = {"": ~(opens & self.is_list), "<s>": opens}
        lasts = {"": ~(ends & self.is_list), "</s>": ends}
        return [_Rows(nodes[firsts[a] & lasts[z]], a, z) for a in firsts for z in lasts]

    def lines(self, level: list[_Rows], length: int, is_context: bool) -> Iterator[str]:
        for rows in level:
            for start in range(0, len(rows.nodes), _BLOCK):
                nodes = rows.nodes[start : start + _BLOCK]
                words, up = np.empty((len(nodes), length), object), nodes
                for place in reversed(range(length)):
                    words[:, place], up = self.words[self.symbol[up]], self.parent[up]
                if rows.first:
                    words[:, 0] = rows.first
                if rows.last:
                    words[:, -1] = rows.last
                line = "{:.7f}\t{}\t{:.7f}\n" if is_context and not rows.last else "{:.7f}\t{}\n"
                probs, backoffs = _log10(self.prob[nodes]), _log10(self.backoff[nodes])
                texts = map(" ".join, words.tolist())
                yield "".join(map(line.format, probs.tolist(), texts, backoffs.tolist()))


def _log10(p: np.ndarray) -> np.ndarray:
    """KenLM refuses a probability that rounding has taken above 1."""
    return np.log10(np.clip(p, 1e-99, 1, dtype=np.float64))
