"""Work that is shared out while the pool is busy with other work."""

import threading
import weakref

import numpy as np

from moby_rnn.support import threads


def test_a_busy_pool_keeps_nothing_of_a_call_that_has_ended(monkeypatch):
    monkeypatch.setenv("MOBY_RNN_THREADS", "2")
    both_busy = threading.Barrier(2, timeout=30)

    def outer(_):
        both_busy.wait()
        results = [*map(weakref.ref, threads.each(np.zeros, [3, 4]))]
        freed = all(result() is None for result in results)
        both_busy.wait()
        return freed

    assert threads.each(outer, range(2)) == [True, True]
