import os
import shutil
import sys

import numpy as np
from conftest import ROOT, run

from moby_rnn.kernels import cache
from moby_rnn.kernels.arrays import log_softmax
from moby_rnn.kernels.softmax import normalise

PROBE = """
import numpy as np
from moby_rnn.kernels import arrays, softmax
print(arrays.log_softmax(np.zeros((1, 2)))[0, 0], len(softmax.normalise.stats.cache_hits))
"""


def test_the_cache_serves_a_copy_heals_and_misses_after_an_edit_to_a_callee(tmp_path):
    def probe(copy, folder="cache"):
        env = {"PYTHONPATH": str(tmp_path / copy), "MOBY_RNN_CACHE": str(tmp_path / folder)}
        value, hits = run(sys.executable, "-c", PROBE, env=env).out.split()
        return round(float(value), 3), int(hits)

    for copy in ("first", "second"):
        shutil.copytree(ROOT / "src", tmp_path / copy, copy_function=shutil.copy)
    assert probe("first") == (-0.693, 0)
    (file,) = tmp_path.glob("cache/kernels/*/*")
    whole = file.read_bytes()
    file.write_bytes(whole[:1000] + bytes(500) + whole[1500:])
    assert probe("second") == (-0.693, 0)
    assert probe("first") == (-0.693, 1)
    callee = tmp_path / "second/moby_rnn/kernels/maths.py"
    callee.write_text(
        callee.read_text().replace("return power_of_two(n)", "return 2.0 * power_of_two(n)")
    )
    assert probe("second") == (-1.386, 0)
    (tmp_path / "blocked").touch()  # a cache folder that cannot be made
    assert probe("first", "blocked") == (-0.693, 0)


def test_an_empty_or_cut_file_is_a_miss(tmp_path, monkeypatch):
    log_softmax(np.zeros((1, 2)))
    types, context = normalise.signatures[0], normalise.targetctx
    whole = normalise._cache._path(types, context.codegen()).read_bytes()
    monkeypatch.setattr(cache, "FOLDER", tmp_path)
    for data in (b"", whole[:20], whole[:-1], whole):
        normalise._cache._path(types, context.codegen()).write_bytes(data)
        assert (normalise._cache.load_overload(types, context) is None) == (data != whole)


def test_compiling_is_announced_and_prunes_only_long_unused_caches(tmp_path, monkeypatch, caplog):
    for name in ("a" * 20, "b" * 20, "notes"):
        (tmp_path / name).mkdir()
    for name in ("a" * 20, "notes"):
        os.utime(tmp_path / name, (0, 0))
    monkeypatch.setattr(cache, "ROOT", tmp_path)
    with caplog.at_level("INFO"):
        cache._begin_compiling.__wrapped__()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b" * 20, "notes"]
    assert "compiling" in caplog.text
