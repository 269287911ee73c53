"""Connect to Dask: the user's scheduler, or a cluster inside this process."""

import inspect
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from moby_rnn.experiments import worker
from moby_rnn.support.errors import MobyError

log = logging.getLogger(__name__)
_LOOPBACK = "127.0.0.1"


@contextmanager
def connect(scheduler: str | None, jobs: int) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client, LocalCluster
    except ModuleNotFoundError:
        raise MobyError("sweeps need Dask: run pip install -e '.[sweep]'") from None

    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the corpus, once
        cluster: Any = scheduler
        if scheduler is None:  # each run is a process anyway, so the worker's threads only wait
            # By default, a worker that was suspended for 5 minutes is dropped, never to return.
            stack.enter_context(dask.config.set({"distributed.scheduler.worker-ttl": None}))
            local = LocalCluster(
                n_workers=1,
                threads_per_worker=jobs,
                processes=False,
                host=_LOOPBACK,
                protocol="tls",
                security=True,  # throwaway keys: other users of this machine cannot submit work
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
                worker_dashboard_address=f"{_LOOPBACK}:0",
                memory_limit=0,
                silence_logs=logging.ERROR,
                local_directory=stack.enter_context(
                    tempfile.TemporaryDirectory(prefix="moby-rnn-", ignore_cleanup_errors=True)
                ),
            )
            cluster = stack.enter_context(local)
        try:
            client = stack.enter_context(Client(cluster, timeout=10))
        except (OSError, ValueError) as error:
            raise MobyError(
                f"no Dask scheduler answers at {scheduler} ({error}): start one with "
                "`dask scheduler`, or leave --scheduler out"
            ) from None
        yield client


def portable_run() -> Callable[..., Any]:
    """`worker.run`, for a machine that lacks this package or has another version of it.

    Dask pickles a module's function by its name, and an inner function by its value.
    """
    source = inspect.getsource(worker)

    def run(*args: Any) -> Any:
        scope: dict[str, Any] = {}
        exec(source, scope)
        return scope["run"](*args)

    return run


def in_order_of_ending(client: Any, futures: list[Any]) -> Iterator[Any]:
    """Yield each future when it is done, and say so whenever there is nobody to run them."""
    from distributed import wait

    waiting, had_workers = set(futures), True
    while waiting:
        has_workers = client.status != "running" or bool(client.nthreads())
        if had_workers and not has_workers:
            log.warning("the scheduler has no workers: the runs wait until you start one")
        had_workers = has_workers
        with suppress(TimeoutError, CancelledError):
            wait(waiting, timeout=30, return_when="FIRST_COMPLETED")
        done = [future for future in futures if future in waiting and future.done()]
        waiting.difference_update(done)
        yield from done
