"""What all figures share: their style, and the files that they become."""

import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sfgda.benchmark.reporting import disclosure
from sfgda.benchmark.reporting.panel import Panel
from sfgda.tasks.files import write_whole

WIDTH = 7.0  # inches: the text width of a two-column paper
# Okabe and Ito's colours stay apart for colour-blind readers; markers and dashes keep them apart in grey.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
MARKERS = "os^DvPX*<>"
DASHES = ("-", "--", "-.", ":")
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a method's name stays text
}
styled = matplotlib.rc_context(STYLE)


@dataclass
class Picture:
    """A figure with its caption. Without records there is no figure, and the notes say what to run."""

    id: str
    title: str
    figure: Figure | None
    basis: str = ""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.figure:  # on the figure itself, which travels without its caption
            self.figure.supxlabel(textwrap.fill(self.basis, 140), fontsize=6.5, color="0.3")

    @styled
    def content(self, format: str, dpi: int = 200) -> bytes:
        assert self.figure is not None
        buffer = io.BytesIO()
        undated = {"CreationDate": None} if format == "pdf" else None
        self.figure.savefig(buffer, format=format, dpi=dpi, metadata=undated)
        return buffer.getvalue()

    def save(self, folder: Path | str) -> list[Path]:
        """Write figure-ID.pdf and figure-ID.png, if there is a figure."""
        paths = [Path(folder) / f"figure-{self.id}.{format}" for format in ("pdf", "png") if self.figure]
        for path in paths:
            write_whole(path, self.content(path.suffix[1:]))
        return paths


def picture_of(panels: Sequence[Panel], id: str, title: str, figure: Figure | None, *notes: str) -> Picture:
    """With the headings and notes of the panels that it draws."""
    basis = " ".join(dict.fromkeys(disclosure.basis(panel) for panel in panels if figure and panel.tasks))
    theirs = dict.fromkeys(note for panel in panels for note in disclosure.notes(panel))
    return Picture(id, title, figure, basis, [*(notes if figure else ()), *theirs])


def canvas(plots: int, per_row: int, row_height: float) -> tuple[Figure, list[Axes]]:
    columns, rows = min(plots, per_row), -(-plots // per_row)
    figure = Figure((WIDTH, rows * row_height + 0.2), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(plots)]


def series(index: int) -> dict[str, Any]:
    """The look of the index-th line of a plot."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    }
