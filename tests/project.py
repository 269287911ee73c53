"""A temporary clone of the project, set to train on a small text in a moment."""

import json
import shutil

from conftest import NOVEL, ROOT, run
from ruamel.yaml import YAML

from moby_rnn.recipes import defaults

SECRET = "The quokka of Zanzibar owes me nine florins. "
PRIVATE_TEXT = (SECRET + "</pre><script>alert(1)</script> $x^2$ 鲸 ") * 60
_PARTS = """src stages plugins dvc.yaml data/no_model
    .gitignore .gitattributes .dvcignore .dvc/config .dvc/.gitignore"""


def set_params(root, **changes):
    params = YAML().load(root / "params.yaml")
    params.update(changes)
    YAML().dump(params, root / "params.yaml")


def metrics(root):
    return json.loads((root / "metrics/eval.json").read_text())


def make_project(root):
    """Committed, with the results of a first `dvc repro`."""
    for name in _PARTS.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("*.egg-info"))
        else:
            shutil.copy(ROOT / name, root / name)
    (root / "data/moby.txt").write_text(NOVEL[:6000], encoding="utf-8")
    YAML().dump(json.loads(json.dumps(defaults())), root / "params.yaml")
    set_params(root, context_size=21, temporal_depth=8, stack_rbm={"epochs": 2})
    run("git", "init", "-q", "-b", "main", cwd=root)
    run("git", "config", "user.name", "test", cwd=root)
    run("git", "config", "user.email", "test@example.invalid", cwd=root)
    run("git", "add", "-A", cwd=root)
    assert "WARNING" not in run("dvc", "repro", cwd=root).err
    commit(root)


def moved_into_a_subfolder(root):
    """The same project, committed below the top of its repository."""
    parts = [path for path in root.iterdir() if path.name != ".git"]
    (root / "inner").mkdir()
    for path in parts:
        path.rename(root / "inner" / path.name)
    commit(root)
    return root / "inner"


def commit(root):
    run("git", "add", "-A", cwd=root)
    run("git", "commit", "-qm", "Commit", cwd=root)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def experiments(root):
    listing = run("git", "for-each-ref", "--format=%(refname)", "refs/exps/??/**", cwd=root).out
    return sorted(ref.rpartition("/")[2] for ref in listing.split())


def stages_run(done):
    return [
        line.split("'")[1] for line in done.out.splitlines() if line.startswith("Running stage")
    ]


def published(root, remotes):
    """Push everything to local remotes, and return all the bytes that arrive."""
    run("git", "init", "-q", "--bare", remotes / "git")
    run("git", "remote", "add", "origin", remotes / "git", cwd=root)
    run("dvc", "remote", "add", "--local", "-d", "store", remotes / "dvc", cwd=root)
    run("git", "push", "-q", "origin", "main", cwd=root)
    run("dvc", "exp", "push", "origin", "--all-commits", "--run-cache", cwd=root)
    assert "refs/exps/" in run("git", "for-each-ref", cwd=remotes / "git").out
    assert not (remotes / "dvc/files").exists()  # no model, ids, samples or heatmap
    git = "git", "-C", remotes / "git", "cat-file", "--batch-all-objects", "--batch"
    stored = [path.read_bytes() for path in (remotes / "dvc").rglob("*") if path.is_file()]
    return b"".join([run(*git).stdout, *stored])
