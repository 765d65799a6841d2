"""Where tasks run. Each way yields a task's name and its product, in the order that they finish."""

from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor

import joblib

from softsense.errors import SettingsError
from softsense.fleet.task import Product, Task, work

Work = Mapping[str, tuple[Task, str]]
"""Tasks and their fingerprints, by name."""

WAIT_FOR_WORKERS = 120  # seconds
_DIED = "The worker process died on it, perhaps for want of memory."


def on_cores(todo: Work, jobs: int | None) -> Iterator[tuple[str, Product]]:
    """Run on `jobs` processes; by default, one for each core."""
    jobs, left = min(jobs or joblib.cpu_count(), len(todo)), dict(todo)
    while left:
        try:
            for name, product in _in_pool(dict(left), jobs):
                del left[name]
                yield name, product
        except BrokenExecutor:
            # A process that dies takes the pool with it. Alone, each task that was in hand has all the
            # memory, and all the blame.
            for name in list(left)[:jobs]:
                try:
                    yield from _in_pool({name: left.pop(name)}, jobs)
                except BrokenExecutor:
                    yield name, Product(error=_DIED)


def _in_pool(todo: Work, jobs: int) -> Iterator[tuple[str, Product]]:
    # Given one job, joblib would work in this process, where a death would end the whole run.
    pool = joblib.Parallel(max(jobs, 2), return_as="generator_unordered", batch_size=1, pre_dispatch=jobs)
    yield from pool(joblib.delayed(_named)(*item) for item in todo.values())


def _named(task: Task, fingerprint: str) -> tuple[str, Product]:
    return task.name, work(task, fingerprint)


def on_cluster(todo: Work, scheduler: str) -> Iterator[tuple[str, Product]]:
    """Run on a Dask cluster, whose scheduler gives a lost worker's tasks to another."""
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. Give its address like tcp://server:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_FOR_WORKERS)
        except TimeoutError:
            raise SettingsError(f"{scheduler} has no workers. Start one: dask worker {scheduler}") from None
        names = {client.submit(work, *item, pure=False): name for name, item in todo.items()}
        for future in as_completed(list(names), loop=client.loop):  # type: ignore[no-untyped-call]
            try:
                product = future.result()
            except KilledWorker:
                product = Product(error=_DIED)
            except Exception as error:
                product = Product(error=f"The cluster failed: {type(error).__name__}: {error}")
            yield names.pop(future), product
