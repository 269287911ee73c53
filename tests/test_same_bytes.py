"""This processor's part. .ci/other-processors and .ci/emulated-arm run the same on others."""

import platform
import sys

import pytest
import same_bytes
from conftest import run

import moby_rnn


@pytest.mark.parametrize("name", same_bytes.RUNS)
def test_training_gives_the_committed_bytes(name):
    assert same_bytes.hashes(name) == same_bytes.committed(same_bytes.HASHES)[name]


@pytest.mark.parametrize("name", same_bytes.SAVED)
def test_a_saved_model_and_a_seed_keep_their_text(name):
    model = moby_rnn.load(same_bytes.SAVED[name])
    assert same_bytes.written(model) == same_bytes.committed(same_bytes.SAMPLES)[name]


ASSEMBLY = """
import numba, numpy as np
from moby_rnn.kernels.tiles import tile
paired, matrix = tile(8, 1, paired=True), numba.float32[:, :]
kernel = numba.njit(lambda out, a, w: paired(out, a, w, out, 0, 0, 0, a.shape[1]))
kernel.compile((matrix, matrix, numba.float32[:, :, ::1]))
print(kernel.inspect_asm(kernel.signatures[0]))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it is x86 code")
def test_the_paired_tile_compiles_to_the_bfloat16_instruction():
    zen4 = {"NUMBA_CPU_NAME": "znver4", "NUMBA_CPU_FEATURES": "+avx512f,+avx512bf16,+sse4a"}
    code = run(sys.executable, "-c", ASSEMBLY, env=zen4 | {"MOBY_RNN_IMITATE": ""}).out
    assert code.count("vdpbf16ps") >= 16 * 4  # eight rows of two registers, unrolled four times
    assert "vfmadd" not in code
