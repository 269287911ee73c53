"""Sweeps: how a file becomes runs, and how runs become experiments."""

import contextlib
import gzip
import hashlib
import json
import signal
import subprocess
import time

import psutil
import pytest
from click.testing import CliRunner
from conftest import ENV, MOBY, ROOT, file_bytes, run, trained
from project import (
    PRIVATE_TEXT,
    edit,
    experiments,
    metrics,
    moved_into_a_subfolder,
    published,
    set_params,
)

from moby_rnn import MobyError
from moby_rnn.cli.experiments import compare
from moby_rnn.experiments import worker
from moby_rnn.experiments.cluster import connect
from moby_rnn.experiments.grid import read_sweep
from moby_rnn.experiments.project import Project
from moby_rnn.experiments.sweep import Sweep

MODEL = "results/moby_rnn.npz"


def sweep_file(folder, text):
    (folder / "sweep.yaml").write_text(text, encoding="utf-8")
    return folder / "sweep.yaml"


def statuses(done):
    return {line.split()[1].rstrip(":"): line.split()[0] for line in done.out.splitlines()}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_grids_and_seeds_expand(tmp_path):
    text = """
    defaults: {epochs: 1e-2}
    seeds: [0, 1]
    runs:
      a b: {grid: {context_size: [8, 9]}}
      c: {seeds: null, model: gru, gru: {layers: 2}}"""
    runs = read_sweep(sweep_file(tmp_path, text))
    assert list(runs) == ["a_b-8-seed0", "a_b-8-seed1", "a_b-9-seed0", "a_b-9-seed1", "c"]
    assert runs["a_b-9-seed1"] == {"epochs": 0.01, "context_size": 9, "random_seed": 1}
    assert runs["c"] == {"epochs": 0.01, "model": "gru", "gru.layers": 2}


@pytest.mark.parametrize("file", sorted((ROOT / "sweeps").glob("*.yaml")), ids=lambda f: f.stem)
def test_the_shipped_sweeps_expand(file):
    assert len(read_sweep(file)) > 1


@pytest.mark.parametrize("weak, strong", [("order", "ngram.order"), ("ngram.order", "order")])
def test_the_later_layer_wins_however_a_key_is_spelt(weak, strong, tmp_path):
    file = sweep_file(tmp_path, f"defaults: {{{weak}: 2}}\ngrid: {{{strong}: [3, 6]}}")
    assert list(read_sweep(file, model="ngram").values()) == [{strong: 3}, {strong: 6}]
    file = sweep_file(tmp_path, f"runs: {{a: {{{weak}: 2}}}}")
    assert read_sweep(file, {strong: 5}, "ngram") == {"a": {strong: 5}}


def test_an_override_replaces_an_axis_so_that_names_stay_true(tmp_path):
    file = sweep_file(tmp_path, "grid: {context_size: [8, 9]}")
    assert read_sweep(file, {"context_size": 64}) == {"sweep-64": {"context_size": 64}}


def test_a_blocks_key_must_reach_a_run_of_its_model(tmp_path):
    file = sweep_file(tmp_path, "defaults: {gru.layers: 2}\ngrid: {model: [gru, lstm]}")
    assert read_sweep(file) == {
        "sweep-gru": {"gru.layers": 2, "model": "gru"},
        "sweep-lstm": {"model": "lstm"},
    }
    with pytest.raises(MobyError, match=r"rnn.layers in -S would have no effect"):
        read_sweep(file, {"rnn.layers": 2})
    text = "runs: {a: {model: gru, gru.layers: 2}, b: {model: lstm, gru.layers: 2}}"
    with pytest.raises(MobyError, match=r"gru.layers in run b .* the model there is lstm"):
        read_sweep(sweep_file(tmp_path, text))


def test_long_names_fit_a_ref_and_stay_apart(tmp_path):
    text = f"seeds: [7]\ngrid: {{seed_text: [{'鲸' * 200}a, {'鲸' * 200}b]}}"
    first, second = read_sweep(sweep_file(tmp_path, text))
    for name in (first, second):
        assert len(name.encode()) < 128
        assert name.endswith("-seed7")


@pytest.mark.parametrize(
    "text, reason",
    [
        ("", "names no runs"),
        ("[1]", "must be made of `key: value` lines"),
        ("run: {}", "did you mean runs"),
        ("runs: [a]", "runs must be made of"),
        ("seeds: 3", "give a list"),
        ("seeds: [1, 1]", "are named sweep-seed1"),
        ("runs:\n  a: [", "line 2"),
        (f"grid: {{a: {list(range(101))}, b: {list(range(100))}}}", "over 10,000 runs"),
    ],
)
def test_bad_sweep_files(text, reason, tmp_path):
    with pytest.raises(MobyError, match=reason):
        read_sweep(sweep_file(tmp_path, text))


def test_a_local_cluster_listens_on_loopback_only_and_outlasts_a_suspension():
    with connect(None, 1) as client:
        listening = [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        assert client.cluster.scheduler.worker_ttl is None
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_a_worker_passes_on_news_and_finds_the_reason():
    told, lines = [], ["read 1 file", "tied  5%  2.1", "a sample", "tied 10%  2.0", "warning: poor"]
    assert worker.follow([*lines, "\x000"], told.append) == ""
    assert told == ["read 1 file", "tied  5%  2.1", "warning: poor"]
    assert worker.follow(["error: bad key", "ERROR: stage failed", "\x00255"], print) == "bad key"
    assert worker.follow([], print) == "it was killed"


def test_a_sweep_refuses_to_start_on_what_it_would_lack_or_publish(project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "src/stray.py").touch()
    with pytest.raises(MobyError, match=r"stray.py is not tracked"):
        Sweep(Project())
    (project / "src/stray.py").unlink()
    (project / "diary.txt").write_text(PRIVATE_TEXT, encoding="utf-8")
    for key in ("corpus", "val_corpus", "test_corpus", "init_from"):
        with pytest.raises(MobyError, match=r"diary.txt is neither tracked nor ignored"):
            next(Sweep(Project()).run({"fine": {}, "own": {key: "diary.txt"}}, None, 1))
    (project / "diary.txt").replace(project / "data/moby.txt")
    with pytest.raises(MobyError, match=r"moby.txt and its text is not committed"):
        next(Sweep(Project()).run({"own": {"corpus": "data/other.txt"}}, None, 1))


def test_a_sweep_makes_ordinary_experiments(project, tmp_path):
    project = moved_into_a_subfolder(project)
    (project / "plugins/mine.py").write_bytes((ROOT / "examples/numpy_rbm.py").read_bytes())
    run("git", "add", "plugins", cwd=project)
    (diary := tmp_path / "diary").mkdir()
    (tmp_path / "far.gz").write_bytes(gzip.compress(PRIVATE_TEXT.encode()))
    (diary / "a.txt.gz").symlink_to(tmp_path / "far.gz")
    (diary / "photo.jpg").write_bytes(b"\0")
    (project / "data/valid.txt").write_text("The quokka owes nine.")
    (tmp_path / "test.txt.gz").write_bytes(gzip.compress(b"Nine florins, quokka of mine."))
    file = sweep_file(
        tmp_path,
        f"""runs:
          plug: {{model: numpy_rbm, epochs: 1, seeds: [1]}}
          own:
            model: ngram
            alphabet: verbatim
            corpus: {diary}
            include: "*.gz"
            val_corpus: data/valid.txt
            test_corpus: {tmp_path / "test.txt.gz"}
            work_dir: plots/run1
          giant: {{context_size: 100000}}
          typo: {{epoch: 1}}""",
    )
    set_params(project, seq_idx=3)
    edit(project / "src/moby_rnn/analysis/metrics.py", '"fresh_bits_per_char"', '"uncommitted"')
    workspace = run("git", "status", "--porcelain", cwd=project).out
    (tmp_path / "config").write_text(f"[cache]\ndir = {tmp_path / 'shared-cache'}\n")
    settings = {"DVC_GLOBAL_CONFIG_DIR": str(tmp_path)}

    done = run(*MOBY, "sweep", file, cwd=project, ok=False, env=settings)
    expected = dict.fromkeys(["plug-seed1", "own"], "done")
    assert statuses(done) == expected | {"giant": "failed", "typo": "failed"}
    assert "lower context_size" in done.out
    assert "inherit seq_idx=3 (HEAD has 42)" in done.err
    assert "edits to plugins/mine.py, src/moby_rnn/analysis/metrics.py" in done.err
    assert [
        line for line in done.err.splitlines() if line.startswith("plug-seed1: ") and "%" in line
    ]
    assert run("git", "status", "--porcelain", cwd=project).out == workspace
    assert not (tmp_path / "shared-cache").exists()
    again = run(*MOBY, "sweep", file, "--only", "plug*", "--only", "own", cwd=project)
    assert statuses(again) == dict.fromkeys(expected, "skipped")

    table = json.loads(run(*MOBY, "compare", "--json", cwd=project).out)
    found = {row["run"]: row for row in table}
    assert {name: row["board"] for name, row in found.items()} == {
        "HEAD": 1,
        "plug-seed1": 1,
        "own": 2,
    }
    assert found["plug-seed1"]["params"]["epochs"] == 1
    assert found["own"]["params"]["val_corpus"] == "data/valid.txt"
    with contextlib.chdir(project):
        paired = CliRunner().invoke(compare, ["--paired", "plug", "HEAD", "--json"])
    bits = [found[name]["metrics"]["bits_per_char"] for name in ("plug-seed1", "HEAD")]
    assert json.loads(paired.stdout)[0]["difference"] == pytest.approx(bits[0] - bits[1], abs=1e-5)
    assert "quokka" in (project / "report/index.html").read_text(encoding="utf-8")
    assert "plug-seed1" in run("dvc", "exp", "show", "--csv", cwd=project).out
    assert b"quokka" not in published(project, tmp_path).lower()
    run("dvc", "exp", "apply", "own", cwd=project)
    assert json.loads(run("dvc", "status", "--json", cwd=project).out) == {}
    assert (project / "plots/run1/clean.txt").exists()
    assert "clean.txt" not in run("git", "status", "--porcelain", "-uall", cwd=project).out

    # The recipe in docs/experiments.md: a colleague gets the very same model, which was not pushed.
    run("git", "clone", "-q", "-b", "main", tmp_path / "git", tmp_path / "colleague")
    theirs = tmp_path / "colleague/inner"
    run("dvc", "exp", "pull", "origin", "plug-seed1", "--no-cache", cwd=theirs)
    run("dvc", "exp", "branch", "plug-seed1", "shared", cwd=theirs)
    run("git", "switch", "shared", cwd=theirs)
    run("dvc", "repro", cwd=theirs)
    ours = hashlib.md5((theirs / MODEL).read_bytes()).hexdigest()
    assert (project / ".dvc/cache/files/md5" / ours[:2] / ours[2:]).exists()
    assert "uncommitted" in metrics(theirs)
    assert not run("git", "status", "--porcelain", cwd=theirs).out


@pytest.fixture
def start(tmp_path):
    """Start a command in a folder of its own. It is killed when the test ends."""
    with contextlib.ExitStack() as stack:

        def start(name, *command, **env):
            (tmp_path / name).mkdir(exist_ok=True)
            log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
            options = {"cwd": tmp_path / name, "env": ENV | env, "stdout": log, "stderr": log}
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        yield start


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_terminated_sweep_leaves_no_copy_of_the_text(project, tmp_path, start):
    (scratch := tmp_path / "scratch").mkdir()
    file = sweep_file(tmp_path, "runs: {long: {epochs: 100000}}")
    sweep = start("project", *MOBY, "sweep", file, TMPDIR=str(scratch))
    wait_for(lambda: list(scratch.rglob("clean.txt")))
    family = psutil.Process(sweep.pid).children(recursive=True)
    sweep.send_signal(signal.SIGTERM)
    assert sweep.wait(20) == 130
    wait_for(lambda: not any(map(is_running, family)))
    assert [path for path in scratch.rglob("*") if path.is_file() and path.stat().st_size] == []
    assert experiments(project) == []


def test_a_killed_workers_run_is_retried_by_another_that_lacks_the_package(
    project, tmp_path, start
):
    (tmp_path / "moby_rnn.py").write_text("raise ImportError('not installed here')")
    bare = {"PYTHONPATH": str(tmp_path)}
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    card = tmp_path / "scheduler.json"
    options = *loopback, "--port", "0", "--scheduler-file", card
    start("scheduler", "dask", "scheduler", *options, **bare)
    address = json.loads(wait_for(lambda: card.exists() and card.read_text()))["address"]
    options = *loopback, "--nthreads", "1", "--no-nanny", "--local-directory", "."
    file = sweep_file(tmp_path, "seeds: [1]")
    sweep = start("project", *MOBY, "sweep", file, "--scheduler", address)
    wait_for(lambda: "has no workers" in (tmp_path / "project.log").read_text())

    first = start("one", "dask", "worker", address, *options, **bare)
    wait_for(lambda: list((tmp_path / "one").rglob("clean.txt")))
    orphans = psutil.Process(first.pid).children(recursive=True)
    first.kill()
    start("two", "dask", "worker", address, *options, **bare)
    assert sweep.wait(180) == 0, (tmp_path / "project.log").read_text()
    assert orphans
    assert not any(map(is_running, orphans))
    assert not list(tmp_path.glob("*/dask-*/*/run-*"))

    run("dvc", "exp", "apply", "sweep-seed1", cwd=project)
    local = file_bytes(trained("stack_rbm", random_seed=1), tmp_path)
    assert (project / MODEL).read_bytes() == local
