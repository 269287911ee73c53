import errno
import io
import os
import stat
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

from moby_rnn import MobyError
from moby_rnn.support import files

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and modes")


def test_any_flipped_bit_is_damage_or_harmless(tmp_path):
    # The large array is longer than zipfile reads ahead, which would reach the CRC by luck.
    arrays = {"large": np.arange(3000, dtype=np.float32), "last": np.arange(3)}
    path = tmp_path / "arrays.npz"
    files.write_arrays(path, {"format": 1}, arrays)
    whole = path.read_bytes()
    data = whole.index(arrays["large"].tobytes())
    refused = 0
    for place in [*range(data + 4), *range(data + 11996, len(whole))]:
        for bit in range(8):
            with path.open("r+b") as stream:
                stream.write(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
            try:
                header, found = files.read_arrays(path)
            except files.DAMAGE:
                refused += 1
                continue
            assert header == {"format": 1}
            assert list(found) == list(arrays), (place, bit)
            assert all(np.array_equal(found[name], arrays[name]) for name in arrays), (place, bit)
    assert refused > 3 * 128 * 8  # each array's own header, at least


def test_a_claimed_size_is_not_allocated(tmp_path):
    claim = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**9,)}
    np.lib.format.write_array_header_1_0(claim, header)
    with zipfile.ZipFile(tmp_path / "claim.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", claim.getvalue() + bytes(30_000_000))
    tracemalloc.start()
    with pytest.raises(files.DAMAGE, match="size"):
        files.read_arrays(tmp_path / "claim.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


@posix
@pytest.mark.parametrize(
    ("cached", "mode"),
    [("cache/ab/cdef", 0o444), ("cache/files/md5/ab/cdef", 0o644)],  # DVC 2; a disk without modes
)
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_into_dvcs_cache_is_replaced_and_the_object_kept(tmp_path, cached, mode, link):
    files.write_text(tmp_path / cached, "old")
    (tmp_path / cached).chmod(mode)
    link(tmp_path / cached, tmp_path / "model.npz")
    files.write_text(tmp_path / "model.npz", "new")
    assert (tmp_path / cached).read_text() == "old"
    assert (tmp_path / "model.npz").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "model.npz").lstat().st_mode) == 0o644


@posix
def test_another_link_is_written_through_and_stays_private(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    files.write_text(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_a_denied_folder_is_tried_once(tmp_path, monkeypatch):
    tries = []

    def denied(path, mode):
        tries.append(path.parent)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "open", denied)
    with pytest.raises(MobyError, match=r"cannot write .*model\.npz \(Access is denied\)"):
        files.check_writable(tmp_path / "new/model.npz")
    assert tries == [tmp_path]


def test_a_full_disk_leaves_the_old_set_whole(tmp_path):
    old = [tmp_path / name for name in "abc"]
    for path in old:
        path.write_text("old")
    with pytest.raises(MobyError, match=r"b \(No space"), files.replacing_all(old) as create:
        with create(old[0]) as stream:
            stream.write(b"new")
        with create(old[1]):
            raise OSError(errno.ENOSPC, "No space")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(old, "old")
