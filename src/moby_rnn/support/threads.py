"""One pool of threads for the whole package.

Work is always cut into parts by its size, never by the number of threads, and the parts are
combined in order. So the number of threads changes the time and nothing else.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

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

    Work that is not `worth_it` takes less time than waking a thread, so this one does it all.
    """
    work = list(items)
    threads = count() if worth_it and len(work) > 1 else 1
    if threads == 1:
        return [function(item) for item in work]
    results: list[Any] = [None] * len(work)
    queue = enumerate(work)

    def drain() -> None:
        for index, item in queue:
            results[index] = function(item)

    pool = _pool(threads - 1, os.getpid())
    helpers = [pool.submit(drain) for _ in range(min(threads, len(work)) - 1)]
    try:
        drain()
    finally:
        deque(queue, maxlen=0)  # after an error or Ctrl-C, leave the others nothing to start
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


def split(size: int, parts: int) -> list[slice]:
    """Cut range(size) into nearly equal, non-empty slices."""
    parts = max(1, min(parts, size))
    return [slice(size * n // parts, size * (n + 1) // parts) for n in range(parts)]
