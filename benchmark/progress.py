"""Progress and the time left, on standard error: a bar on a terminal, a line now and then in a log."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from sfgda.benchmark import estimate
from sfgda.benchmark.pool import Failure
from sfgda.benchmark.stage import Stage

LOG_EVERY_SECONDS = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_progress(
    stages: Sequence[Stage], endings: Iterable[tuple[Stage, Failure | None]]
) -> Iterator[tuple[Stage, Failure | None]]:
    """Pass the endings on. The time left weighs each stage by its estimate, since they differ a thousandfold."""
    total, runs = sum(map(estimate.seconds, stages)), sum(stage.is_run for stage in stages)
    done, finished, failed = 0.0, 0, 0
    start = logged = time.monotonic()
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"0 of {runs} runs", total=total)
        for stage, failure in endings:
            finished, failed = finished + stage.is_run, failed + bool(stage.is_run and failure)
            if failure:
                total -= estimate.seconds(stage)
            else:
                done += estimate.seconds(stage)
            now = time.monotonic()
            text = f"{finished} of {runs} runs" + f", {failed} failed" * bool(failed)
            if done:
                text += f"; about {timedelta(seconds=round((now - start) * max(total - done, 0) / done))} left"
            bar.update(task, completed=done, total=total, description=text)
            if not console.is_terminal and now - logged >= LOG_EVERY_SECONDS:
                console.print(text)
                logged = now
            yield stage, failure
