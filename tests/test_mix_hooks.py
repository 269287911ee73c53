"""What the metrics and the sampler do about a model that learns as it reads."""

import pytest
from conftest import NOVEL, TEXT, trained

import moby_rnn
from moby_rnn.api.training import held_out
from moby_rnn.scoring import scorer


def test_only_a_model_that_adapts_reports_a_frozen_figure():
    model = trained("mix")._trained
    figures, test = moby_rnn.evaluate(trained("mix"), TEXT), held_out(model, TEXT)[0].test
    frozen = scorer.exact(model.predictor.frozen(), model.alphabet, test).bits_per_char
    assert figures["frozen_bits_per_char"] == pytest.approx(frozen, abs=1e-6)
    assert figures["frozen_bits_per_char"] != figures["bits_per_char"]
    assert "frozen_bits_per_char" not in moby_rnn.evaluate(trained("ngram"), TEXT)


def test_a_cool_sample_does_not_feed_on_itself():
    model = moby_rnn.train(NOVEL[20_000:40_000], model="mix", neural="none")
    text = model.generate(length=1500, temperature=0.3)
    assert len({text[n : n + 24] for n in range(1400)}) > 0.8 * 1400
