"""Where tasks run. Each way yields a task's name and its output, in the order that they finish."""

from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor

import joblib

from softsense.errors import SettingsError
from softsense.fleet.task import PlannedTask, TaskOutput, run_task

WAIT_FOR_WORKERS = 120  # Seconds: long enough for workers that were started along with the command.
_DIED = "The worker process died on it, perhaps for want of memory."


def on_cores(todo: Mapping[str, PlannedTask], jobs: int | None) -> Iterator[tuple[str, TaskOutput]]:
    """Run on `jobs` processes; by default, one for each core."""
    jobs = min(jobs or joblib.cpu_count(), len(todo))
    left = dict(todo)
    while left:
        try:
            for name, output in _in_pool(dict(left), jobs):
                del left[name]
                yield name, output
        except BrokenExecutor:
            # A process that dies breaks the whole pool. The tasks that were running are run again one at
            # a time, which gives each all the memory and shows which of them failed.
            for name in list(left)[:jobs]:
                try:
                    yield from _in_pool({name: left.pop(name)}, jobs)
                except BrokenExecutor:
                    yield name, TaskOutput(error=_DIED)


def _in_pool(todo: Mapping[str, PlannedTask], jobs: int) -> Iterator[tuple[str, TaskOutput]]:
    # Given one job, joblib would work in this process, where a death would end the whole run.
    pool = joblib.Parallel(max(jobs, 2), return_as="generator_unordered", batch_size=1, pre_dispatch=jobs)
    yield from pool(joblib.delayed(_run_named)(planned) for planned in todo.values())


def _run_named(planned: PlannedTask) -> tuple[str, TaskOutput]:
    return planned.task.name, run_task(planned)


def on_cluster(todo: Mapping[str, PlannedTask], scheduler: str) -> Iterator[tuple[str, TaskOutput]]:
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
        names = {client.submit(run_task, planned, pure=False): name for name, planned in todo.items()}
        for future in as_completed(list(names), loop=client.loop):  # type: ignore[no-untyped-call]
            try:
                output = future.result()
            except KilledWorker:
                output = TaskOutput(error=_DIED)
            except Exception as error:
                output = TaskOutput(error=f"The cluster failed: {type(error).__name__}: {error}")
            yield names.pop(future), output
