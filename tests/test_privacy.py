"""The guard's verdict on each way of bringing a text in. test_pipeline.py runs it under DVC."""

from pathlib import Path

import pytest
from conftest import ROOT, run

from moby_rnn import MobyError
from moby_rnn.support.privacy import refuse_exposed


def write(path, text="private\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())
    return Path(path)


def commit():
    run("git", "add", "-A")
    run("git", "commit", "-qm", "Commit")


def refused(path, reason):
    with pytest.raises(MobyError, match=reason):
        refuse_exposed(Path(path))


@pytest.fixture(params=[".", "deep/inside"], autouse=True)
def top(request, tmp_path, monkeypatch):
    """The top of a repository, with the project there or in a subfolder as the current one."""
    top = tmp_path / "top"
    (top / request.param).mkdir(parents=True)
    monkeypatch.chdir(top / request.param)
    run("git", "init", "-q", top)
    for name in (".gitignore", ".gitattributes"):
        write(name, (ROOT / name).read_text())
    for name in ("data/moby.txt", "data/README.md", "shared/a.txt"):
        write(name, "public\n")
    commit()
    write(tmp_path / "elsewhere/diary.txt")
    return top


def test_committed_ignored_and_outside_texts_pass(tmp_path):
    write("data/README.md", "notes")
    write("shared/a.txt", "public\r\n")  # git stores the same blob
    Path("data/link").symlink_to(tmp_path / "elsewhere")
    paths = "data/moby.txt", "shared", "data/link", write("data/a/b.txt"), tmp_path / "elsewhere"
    refuse_exposed(*map(Path, paths))


def test_an_untracked_or_merely_staged_text_is_refused():
    refused(write("diary.txt"), "diary.txt is neither tracked nor ignored")
    write("shared/.hidden")
    refused("shared", ".hidden is neither")
    run("git", "add", "diary.txt")
    refused("diary.txt", "its text is not committed")
    commit()
    refuse_exposed(Path("diary.txt"), Path("shared"))


def test_a_linked_folder_is_refused_even_if_the_link_is_committed(tmp_path):
    Path("texts").symlink_to(tmp_path / "elsewhere")
    commit()
    refused("texts", "diary.txt is neither")
    refused("texts/diary.txt", "diary.txt is neither")


def test_a_nested_repository_is_refused_unless_it_is_a_submodule():
    write("texts/diary.txt")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Mine"]):
        run("git", *command, cwd="texts")
    refused("texts/diary.txt", "diary.txt is neither")
    run("git", "submodule", "add", Path("texts").absolute(), "texts")
    refuse_exposed(Path("texts/diary.txt"))


def test_only_the_projects_own_gitignore_makes_a_text_private(top):
    write(top / ".git/info/exclude", "diary.txt\n")
    refused(write("diary.txt"), "nor ignored by the project's .gitignore")
    write("texts/.gitignore", "/book.txt\n")
    refused(write("texts/book.txt"), "book.txt is neither")
    write("texts/book.txt.dvc", "outs: []\n")  # `dvc add` makes this pair
    write(".gitignore", "diary.txt\n")
    refuse_exposed(Path("diary.txt"), Path("texts/book.txt"))
    write("notes/.gitignore", "!diary.txt\n")
    refused(write("notes/diary.txt"), "diary.txt is neither")


def test_a_worktree_is_judged_by_its_own_files(top, tmp_path, monkeypatch):
    write(top / ".git/info/exclude", "diary.txt\n")
    run("git", "worktree", "add", "-q", "--detach", tmp_path / "second")
    monkeypatch.chdir(tmp_path / "second" / Path.cwd().relative_to(top))
    refuse_exposed(Path("data/moby.txt"), write("data/mine.txt"))
    refused(write("diary.txt"), "diary.txt is neither")


def test_a_text_written_over_a_tracked_one_is_refused(tmp_path, monkeypatch):
    write("shared/a.txt")
    Path("data/link").symlink_to(Path("shared").absolute())
    for path in ("shared", "shared/a.txt", Path("shared/a.txt").absolute(), "data/link"):
        refused(path, "a.txt and its text is not committed")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path / "main"))  # as in a temporary experiment
    refused(tmp_path / "main/shared/a.txt", "a.txt and its text is not committed")


def test_a_text_written_over_the_novel_is_refused_whatever_the_run_reads():
    run("git", "update-index", "--assume-unchanged", "data/moby.txt")  # DVC pays this no heed
    write("data/moby.txt")
    refused("data/moby.txt", "moby.txt and its text is not committed")
    refused("shared", "moby.txt and its text is not committed")
