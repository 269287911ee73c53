import json
import re
import subprocess

import pytest
from conftest import ROOT

from moby_rnn import MobyError
from moby_rnn.api.training import settings_for
from moby_rnn.recipes import build_settings, defaults
from moby_rnn.settings import flatten, parse_overrides, parse_yaml


def test_params_yaml_holds_the_defaults():
    params = parse_yaml((ROOT / "params.yaml").read_text(), "params.yaml")
    assert flatten(params).keys() == flatten(defaults()).keys()
    if subprocess.run(["git", "diff", "--quiet", "HEAD", "params.yaml"], cwd=ROOT).returncode:
        pytest.skip("an experiment has left its settings in the workspace")
    assert params == json.loads(json.dumps(defaults()))


def test_every_key_is_documented():
    page = (ROOT / "docs/parameters.md").read_text(encoding="utf-8")
    assert {key.split(".")[-1] for key in flatten(defaults())} <= set(re.findall(r"`(\w+)`", page))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("contex_size=3", "did you mean context_size"),
        ("CONTEXT_SIZE=3", "did you mean context_size"),
        ("lstm.epoch=3", "did you mean lstm.epochs"),
        ("model=lsmt", "did you mean lstm"),
        ("model=[1]", "a name"),
        ("order=3", "stack_rbm has no setting"),
        ("context_size=abc", "a whole number from 1"),
        ("context_size=-4", "a whole number from 1"),
        ("context_size=true", "a whole number from 1"),
        ("epochs=.nan", "a number above 0"),
        ("temperatures=[1,-1]", "numbers from 0"),
        ("alphabet=raw", "one of folded, verbatim"),
        ("encoding=base64", "no encoding"),
        ("model=lstm sampler=gibbs", "not an RBM"),
        ("epochs", "key=value"),
        ("epochs=[", "not valid YAML"),
    ],
)
def test_bad_settings_name_cause_and_cure(override, message):
    with pytest.raises(MobyError, match=message):
        build_settings(parse_overrides(override.split()))


def test_values_are_read_as_dvc_writes_them():
    settings = build_settings(
        parse_yaml("seed_text: NO\nprj_name: 1851\nstack_rbm: {epochs: 1e-05}", "test")
    )
    assert (settings.seed_text, settings.prj_name, settings.block.epochs) == ("NO", "1851", 1e-5)
    assert build_settings(parse_overrides(["seed_text='Ahoy, café'"])).seed_text == "Ahoy, café"
    assert build_settings(parse_overrides(["seed_text=a: b # c"])).seed_text == "a: b # c"


def test_only_the_chosen_block_counts():
    block = build_settings({"model": "gru", "lstm.layers": 3, "gru": {"epochs": 2}}).block
    assert (block.layers, block.epochs) == ("auto", 2)


def test_a_key_for_another_model_is_not_ignored_in_silence(caplog):
    settings_for({"model": "gru", "gru.epochs": 1, "layers": 2})
    assert not caplog.text
    settings_for({"lstm.epochs": 1})
    assert "the model is stack_rbm, so lstm.epochs has no effect" in caplog.text


def test_only_the_pipeline_folds_by_default():
    assert defaults()["alphabet"] == "folded"
    assert settings_for({}).alphabet == "verbatim"


@pytest.mark.parametrize("key", ["val_corpus", "test_corpus", "init_from"])
def test_no_file_can_be_null_or_the_placeholder(key):
    for value in ("null", "data/no_model"):
        assert build_settings(parse_overrides([f"{key}={value}"])) == build_settings({})


def test_yaml_errors_give_the_line():
    with pytest.raises(MobyError, match=r"params.yaml is not valid YAML \(line 3: "):
        parse_yaml("a: 1\nb: 2\nseed_text: Call: me\n", "params.yaml")
