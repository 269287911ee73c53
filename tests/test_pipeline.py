"""The DVC commands for real, and each DVC trap that could give a wrong result or a leak."""

import json
import re
import sys
from pathlib import Path

from conftest import TEXT, file_bytes, run, trained
from project import (
    PRIVATE_TEXT,
    commit,
    edit,
    experiments,
    metrics,
    published,
    set_params,
    stages_run,
)

import moby_rnn
from moby_rnn.settings import parse_yaml

MODEL = "results/moby_rnn.npz"


def test_the_pipeline_agrees_with_the_library(first_project, tmp_path):
    model = trained("stack_rbm")
    assert (first_project / MODEL).read_bytes() == file_bytes(model, tmp_path)
    assert metrics(first_project) == moby_rnn.evaluate(model, TEXT)
    samples = (first_project / "results/samples.txt").read_text()
    assert model.generate("Call me Ishmael.", temperature=0.5) in samples
    for name, drawn in model.plot(TEXT).items():
        folder = "results" if name.startswith("hidden") else "plots"  # those quote the corpus
        assert (first_project / folder / f"{name}.png").read_bytes() == drawn.png(), name
    assert not run("git", "status", "--porcelain", cwd=first_project).out


def test_experiment_diff_and_run_cache(project):
    before = (project / MODEL).read_bytes()
    run("dvc", "exp", "run", "-S", "context_size=32", cwd=project)
    diff = json.loads(run("dvc", "metrics", "diff", "--json", cwd=project).out)["metrics/eval.json"]
    assert diff["parameters"]["new"] == (32 + 40) * 32 * 8
    assert diff["bits_per_char"]["diff"] != 0
    assert "val_bits_per_char" in run("dvc", "plots", "diff", "--json", cwd=project).out
    assert stages_run(run("dvc", "exp", "run", "-S", "context_size=21", cwd=project)) == []
    assert (project / MODEL).read_bytes() == before


def test_an_edit_to_sampling_does_not_retrain(project):
    set_params(project, temperatures=[0, 1e-8], seed_text=1851, lstm={"epochs": 3})
    with (project / "src/moby_rnn/generation/sampling.py").open("a") as source:
        source.write("# edited\n")
    ran = stages_run(run("dvc", "repro", cwd=project))
    assert {"sample"} <= set(ran) <= {"evaluate", "sample", "plot"}
    assert "\n1851" in (project / "results/samples.txt").read_text()


def test_each_stage_declares_the_source_that_it_imports(project):
    stages = parse_yaml((project / "dvc.yaml").read_text(), "dvc.yaml")["stages"]
    for name, stage in stages.items():
        log = run(sys.executable, "-v", f"stages/{name}.py", cwd=project).err
        modules = re.findall(r"^import '(moby_rnn[\w.]*)'", log, re.MULTILINE)
        files = {Path("src", *module.split(".")).with_suffix(".py") for module in modules}
        files = {file for file in files if (project / file).exists()}  # not bare packages
        undeclared = {f for f in files if not any(map(f.is_relative_to, stage["deps"]))}
        assert Path("src/moby_rnn/settings.py") in files
        assert not undeclared, name


def test_a_stage_cannot_read_an_undeclared_parameter(project):
    edit(project / "dvc.yaml", "seq_idx, ", "")
    code = """import sys
sys.argv, sys.path[0] = ["plot.py"], "stages"
try: import plot
except AttributeError as error: print(error)"""
    assert "seq_idx" in run(sys.executable, "-c", code, cwd=project).out


def test_an_edit_during_training_fails_the_stage(project):
    with (project / "src/moby_rnn/training/plan.py").open("a") as source:
        source.write("with open(__file__, 'a') as edit:\n    edit.write('# edited')\n")
    assert "plan.py changed while" in run("dvc", "repro", cwd=project, ok=False).err


def test_a_temporary_experiment_runs_its_own_source_and_gives_the_same_bytes(project):
    # The installed package is another copy, without this edit.
    edit(project / "src/moby_rnn/analysis/metrics.py", '"fresh_bits_per_char"', '"edited"')
    options = "--temp", "--force", "-n", "apart"
    run("dvc", "exp", "run", *options, cwd=project, env={"MOBY_RNN_THREADS": "1"})
    before = (project / MODEL).read_bytes()
    (project / MODEL).unlink()
    run("dvc", "exp", "apply", "apart", cwd=project)
    assert "edited" in metrics(project)
    assert (project / MODEL).read_bytes() == before


def test_init_from_is_tracked_and_never_deleted(project):
    set_params(project, init_from=MODEL)
    refused = run("dvc", "repro", cwd=project, ok=False).err
    assert re.search("cycle|both a dependency and an output|specified as an output", refused)
    set_params(project, init_from="data/parent.npz")
    (project / "data/parent.npz").write_bytes((project / MODEL).read_bytes())
    run("dvc", "repro", "train", cwd=project)
    trained("stack_rbm", random_seed=1).save(project / "data/parent.npz")
    assert stages_run(run("dvc", "repro", "train", cwd=project))[-1:] == ["train"]


def test_minutes_sizes_a_model_as_it_does_in_the_library(project, tmp_path):
    chosen = {"model": "mix", "minutes": 0.01, "temporal_depth": 8}
    set_params(project, context_size="auto", **chosen)
    assert "plan: 1 x a network" in run("dvc", "repro", "train", cwd=project).err
    model = moby_rnn.train(project / "data/moby.txt", alphabet="folded", **chosen)
    assert file_bytes(model, tmp_path) == (project / MODEL).read_bytes()


def test_bad_parameters_get_one_line(project):
    done = run("dvc", "exp", "run", "-S", "context_size=abc", cwd=project, ok=False)
    assert "error: context_size is 'abc'" in done.err
    set_params(project, context_size=21, typo=1)
    assert "no setting 'typo'" in run(sys.executable, "stages/train.py", cwd=project, ok=False).err


def test_a_private_corpus_is_never_published(project, tmp_path):
    (project / "diary.txt").write_text(PRIVATE_TEXT, encoding="utf-8")
    rules = (project / ".gitignore").read_text()
    (project / ".gitignore").write_text(rules + "/diary.txt\n")
    changes = "-S", "corpus=diary.txt", "-S", "alphabet=verbatim", "-S", "model=ngram"
    assert "Glyph" not in run("dvc", "exp", "run", "-n", "mine", *changes, cwd=project).err
    assert "quokka" in (project / "results/samples.txt").read_text(encoding="utf-8")
    commit(project)

    # Every stage could now be skipped or restored from the run cache, and DVC would still commit.
    (project / ".gitignore").write_text(rules)
    (project / ".git/info/exclude").write_text("/diary.txt\n")  # a temporary experiment lacks it
    for options in ([], ["--temp", "-C", "diary.txt"]):
        refused = run("dvc", "exp", "run", *options, cwd=project, ok=False)
        assert "diary.txt is neither tracked nor ignored" in refused.err
    run("git", "restore", ".gitignore", cwd=project)
    run("dvc", "checkout", cwd=project)

    # Only the last stage has to run, and it does not read this file.
    (project / "data/moby.txt").write_text(PRIVATE_TEXT, encoding="utf-8")
    refused = run("dvc", "exp", "run", "-S", "seq_idx=1", cwd=project, ok=False)
    assert "moby.txt and its text is not committed" in refused.err
    assert (project / "data/moby.txt").read_text(encoding="utf-8") == PRIVATE_TEXT
    assert experiments(project) == ["mine"]
    assert b"quokka" not in published(project, tmp_path).lower()
