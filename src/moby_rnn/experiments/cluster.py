"""Connect to Dask: the user's scheduler, or a cluster inside this process."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from moby_rnn.experiments import worker
from moby_rnn.support.errors import MobyError

log = logging.getLogger(__name__)
_LOOPBACK = "127.0.0.1"


@contextmanager
def connect(scheduler: str | None, jobs: int) -> Iterator[Any]:
    try:
        import cloudpickle
        from distributed import Client, LocalCluster
    except ModuleNotFoundError:
        raise MobyError("sweeps need Dask: run pip install -e '.[sweep]'") from None

    cloudpickle.register_pickle_by_value(worker)
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the corpus, once
        cluster: Any = scheduler
        if scheduler is None:  # each run is a process anyway, so the worker's threads only wait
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
        if not client.nthreads():
            log.info("the scheduler has no workers yet; the runs will wait for one")
        yield client
