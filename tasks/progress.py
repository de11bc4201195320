"""The progress bars of data preparation, on standard error."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")

bars = Progress(
    *Progress.get_default_columns(),
    MofNCompleteColumn(),
    console=Console(stderr=True),
    transient=True,
    redirect_stdout=False,
)


def tracked(
    items: Iterable[Item], description: str, total: int, weight: Callable[[Item], int] = lambda _: 1
) -> Iterator[Item]:
    """`items`, with a bar of their own while `bars` is on show."""
    bar = bars.add_task(description, total=total)
    try:
        for item in items:
            yield item
            bars.advance(bar, weight(item))
    finally:
        bars.remove_task(bar)
