import json
import os
import signal
import subprocess
import threading
import time

import pytest
from click.testing import CliRunner
from conftest import ENV, MOBY, NOVEL, ROOT, TEXT, file_bytes, run, small, trained

import moby_rnn
from moby_rnn.cli import group


def flags(settings):
    return [f"-S{key}={value}" for key, value in settings.items()]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT, encoding="utf-8")
    trained("stack_rbm").save(tmp_path / "model.npz")
    return tmp_path


def test_the_command_agrees_with_the_library(folder):
    model = trained("stack_rbm")
    done = run(
        *MOBY,
        "train",
        "text.txt",
        "-o",
        "new/m.npz",
        "--json",
        *flags(small("stack_rbm")),
        cwd=folder,
    )
    assert (folder / "new/m.npz").read_bytes() == file_bytes(model, folder)
    assert json.loads(done.out) == moby_rnn.evaluate(model, TEXT)
    assert "100%" in done.err
    assert "\r" not in done.err
    assert [path.name for path in (folder / "new").iterdir()] == ["m.npz"]

    def output(*args, **options):
        return run(*MOBY, args[0], "model.npz", *args[1:], cwd=folder, **options).out

    samples = model.generate_many(2, "Ahoy", length=30, top_k=5, seed=4)
    assert (
        output("sample", "-pAhoy", "-l30", "-n2", "--top-k=5", "--seed=4").splitlines() == samples
    )
    assert output("sample", "--beam=3", "-l9") == model.beam_search("", 9, 3) + "\n"
    assert json.loads(output("score", "text.txt", "--json")) == model.score(TEXT)
    assert output("score", "--per-line", input=b"a b\n\nc").splitlines()[2].endswith("\t3\tc\t0")
    assert "\x1b[31m" in output("score", "--colour", input=b"the qzx")
    assert json.loads(output("info", "--json"))["parameters"] == (21 + 40) * 21 * 8
    assert output("export").split()[-1] == "model-7-state.npz"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train text.txt -o text.txt", "is the corpus"),
        ("train . -o m.npz", "inside it"),
        ("train text.txt -o text.txt/m.npz", "inside it"),
        ("train text.txt -o model.npz/m.npz", "cannot write"),
        ("train text.txt -o ..", "not a regular file"),
        ("train missing -o m.npz", "does not exist"),
        ("train model.npz -o m.npz", "encoding"),
        ("train text.txt -o m.npz -S epohcs=1", "did you mean epochs"),
        ("train text.txt", "Missing option"),
        ("sample text.txt", "not a Moby RNN model"),
        ("sample model.npz -t -1", "temperature is -1"),
        ("score model.npz", "no characters"),
        ("compare", "not a Moby RNN checkout"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(arguments, message, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run(*MOBY, *arguments.split(), cwd=folder, ok=False, input=b"")
    assert message in done.err
    assert (done.out, done.err.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_plugin_serves_each_subcommand(folder):
    plugin = "--plugin", ROOT / "examples/numpy_rbm.py"
    run(*MOBY, "train", "text.txt", "-om.npz", *plugin, *flags(small("numpy_rbm")), cwd=folder)
    assert len(run(*MOBY, "sample", "m.npz", "-l9", *plugin, cwd=folder).out) == 10
    rows = run(*MOBY, "score", "m.npz", "model.npz", *plugin, cwd=folder, input="a鲸b".encode()).out
    assert rows.endswith("\t1\t1\ta鲸b\t0\n")
    assert "numpy_rbm" in run(*MOBY, "sample", "m.npz", cwd=folder, ok=False).err


def test_a_closed_pipe_ends_sampling_quietly(folder):
    command = [*MOBY, "sample", folder / "model.npz", "-l", "1000000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert len(process.stdout.read(1000)) == 1000
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_redirected_output_is_utf_8(tmp_path):
    moby_rnn.train("白鲸记" * 50, model="ngram").save(tmp_path / "m.npz")
    done = run(*MOBY, "sample", tmp_path / "m.npz", env={"PYTHONIOENCODING": "cp1252"})
    assert "白鲸记" in done.out


def test_rows_keep_up_with_a_live_pipe_and_hold_no_escape_codes(folder):
    command, pipe = [*MOBY, "score", folder / "model.npz", "--per-line"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        rows = []
        for line in b"\x1b[2Jthe\tsea\n", b":-)\n":
            process.stdin.write(line)
            rows.append(process.stdout.readline().decode().rstrip().split("\t"))
        watchdog.cancel()
    assert rows[0][1:] == ["0", "1", r"\x1b[2Jthe\x09sea", "1"]
    assert rows[1] == ["nan", "0", "2", ":-)", "3"]


def test_a_stop_text_can_spell_line_ends(tmp_path):
    moby_rnn.train("a\\b c\nd\n\n" * 99, model="ngram", alphabet="verbatim").save(
        tmp_path / "m.npz"
    )
    for stop, text in (r"\n\n", "a\\b c\nd\n\n"), (r"\\b", "a\\b"), (r"\b", "a\\b"):
        arguments = ["sample", str(tmp_path / "m.npz"), "-pa", "-t0", "--stop", stop]
        assert CliRunner().invoke(group, arguments).output == text + "\n"


@pytest.mark.skipif(os.name == "nt", reason="Windows lacks these signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_killed_run_resumes_to_the_same_bytes(how, tmp_path):
    text, settings = NOVEL[:200_000], small("stack_rbm", epochs=8)
    (tmp_path / "text.txt").write_text(text, encoding="utf-8")
    command = [*MOBY, "train", "text.txt", "-o", "m.npz", *flags(settings)]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=ENV,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as process:
        while not list(tmp_path.glob(".checkpoints/*/tied.npz")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(getattr(signal, how))
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert not (tmp_path / "m.npz").exists()
    assert "resuming" in run(*command, cwd=tmp_path).err
    assert (tmp_path / "m.npz").read_bytes() == file_bytes(
        moby_rnn.train(text, **settings), tmp_path
    )
