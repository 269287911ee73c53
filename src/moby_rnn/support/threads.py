"""One pool of threads for the whole package.

Work is always cut into parts by its size, never by the number of threads, and the parts are
combined in order. So the number of threads changes the time and nothing else.
"""

import math
import os
import threading
from collections.abc import Callable, Iterable, Sized
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from moby_rnn.support import machine
from moby_rnn.support.errors import MobyError

Item = TypeVar("Item")
Result = TypeVar("Result")


def count() -> int:
    """The number of threads: MOBY_RNN_THREADS, or every core that this process may use."""
    wanted = os.environ.get("MOBY_RNN_THREADS")
    if not wanted:
        return machine.cores()
    if not wanted.isdecimal() or int(wanted) < 1:
        raise MobyError(f"MOBY_RNN_THREADS is {wanted!r}: set it to 1 or more, or unset it")
    return int(wanted)


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(workers, thread_name_prefix="moby-rnn")


def each(
    function: Callable[[Item], Result], items: Iterable[Item], *, worth_it: bool = True
) -> list[Result]:
    """Return [function(item) for item in items], computed by the pool and this thread.

    Items are taken in order as threads come free, so a generator can make them meanwhile. Work
    that is not `worth_it` takes less time than waking a thread, so this one does it all.
    """
    most = len(items) if isinstance(items, Sized) else math.inf
    threads = count() if worth_it and most > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    queue, turn, ended = enumerate(items), threading.Lock(), False

    def drain() -> None:
        while not ended:
            with turn:
                taken = next(queue, None)
            if taken is None:
                return
            results[taken[0]] = function(taken[1])

    pool, task = _pool(threads - 1, os.getpid()), [drain]
    helpers = [pool.submit(lambda: task[0]()) for _ in range(int(min(threads, most)) - 1)]
    try:
        drain()
    finally:
        ended = True  # after an error or Ctrl-C, the others start nothing more
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
        task.clear()  # a cancelled helper stays in a busy pool's queue, and would keep every array
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(results))]


def split(size: int, parts: int) -> list[slice]:
    """Cut range(size) into nearly equal, non-empty slices."""
    parts = max(1, min(parts, size))
    return [slice(size * n // parts, size * (n + 1) // parts) for n in range(parts)]
