"""A table, and its Markdown, LaTeX, CSV and JSON forms. Light enough for every command to import."""

import itertools
import json
import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

from sfgda.tasks.errors import unknown
from sfgda.tasks.spreadsheets import csv_text

SUFFIXES = {"md": ".md", "latex": ".tex", "csv": ".csv", "json": ".json"}
ABSENT = "–"
LATEX_PAGE_ROWS = 48


@dataclass(frozen=True)
class Cell:
    """A figure as it is printed, with the number that it sorts by."""

    text: str
    value: float | None = None
    bold: bool = False


@dataclass
class Table:
    """Cells are text, numbers, None or `Cell`s. All text is literal, except `commands` in the notes."""

    id: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    notes: list[str] = field(default_factory=list)
    basis: str = ""  # what the figures rest on: origin, profile, tasks and seeds
    groups: Sequence[str] = ()  # a heading above each column; equal neighbours are joined
    data: list[dict[str, Any]] | None = None  # the tidy form for CSV and JSON, where it differs from the layout

    def tidy(self) -> list[dict[str, Any]]:
        """One dict per row of the CSV."""
        data = self.data if self.data is not None else [dict(zip(self.columns, row)) for row in self.rows]
        return [{name: _plain(value) for name, value in row.items()} for row in data]

    def cells(self) -> list[list[Cell]]:
        return [[_cell(value) for value in row] for row in self.rows]

    def numeric(self) -> list[bool]:
        """Which columns hold figures, and so align to the right."""
        return [not any(isinstance(value, str) for value in column) for column in zip(*self.rows)]

    def spans(self) -> list[tuple[str, int]]:
        """Each group's heading, and the number of columns under it."""
        return [(name, len(list(members))) for name, members in itertools.groupby(self.groups)]


def _cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, int | float):
        return Cell(f"{value:g}" if isinstance(value, float) else str(value), value)
    return Cell(ABSENT if value is None else str(value))


def _plain(value: Any) -> Any:
    if isinstance(value, Cell):
        value = value.text if value.value is None else value.value
    if isinstance(value, float):
        return None if value != value else float(f"{value:.12g}")
    return value


def figure_cell(value: float | None, pattern: str = "{:.2f}", bold: bool = False) -> Cell | None:
    """The cell for a number that may be absent or NaN."""
    return None if value is None or value != value else Cell(pattern.format(value), value, bool(bold))


def render(table: Table, format: str = "md") -> str:
    """The table as md, latex, csv or json. CSV leaves out the heading and the notes."""
    if format not in _RENDERERS:
        raise unknown("format", format, _RENDERERS, f"The formats are {', '.join(_RENDERERS)}.")
    return _RENDERERS[format](table)


def show(tables: Table | Sequence[Table], format: str = "md") -> None:
    """Print tables. With csv and json, headings and notes go to standard error; several in json are one list."""
    tables = [tables] if isinstance(tables, Table) else tables
    texts = [render(table, format) for table in tables]
    if format in ("csv", "json"):
        for table in tables:
            heading = [f"{table.title}. {table.basis}"] if table.basis else []
            sys.stderr.writelines(f"{line}\n" for line in heading + table.notes)
    sys.stdout.write(f"[\n{','.join(texts)}]\n" if format == "json" and len(texts) > 1 else "\n".join(texts))


def with_commands(note: str, text: Callable[[str], str], command: Callable[[str], str]) -> str:
    """A note with its prose and its `commands` each passed through their own function."""
    parts = re.split(r"`([^`]+)`", " ".join(note.split()))
    return "".join(command(part) if position % 2 else text(part) for position, part in enumerate(parts))


def _csv(table: Table) -> str:
    data = table.tidy()
    return csv_text(list(data[0]) if data else table.columns, [list(row.values()) for row in data])


def _json(table: Table) -> str:
    content = {"id": table.id, "title": table.title, "basis": table.basis, "rows": table.tidy(), "notes": table.notes}
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


# Only what Markdown would act on, since this is also what a terminal shows: SFDA_LLN needs no backslash.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*|<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<=\])\(")


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", re.sub(r"[\r\n]+", " ", text))


def _markdown(table: Table) -> str:
    blocks = [f"### {_markdown_text(table.title)}" if table.title else "", _markdown_text(table.basis)]
    if table.rows:
        headers = [
            f"{group} {name}".strip()
            for name, group in itertools.zip_longest(table.columns, table.groups, fillvalue="")
        ]
        body = [
            [f"**{_markdown_text(cell.text)}**" if cell.bold else _markdown_text(cell.text) for cell in row]
            for row in table.cells()
        ]
        sides = ["right" if numeric else "left" for numeric in table.numeric()]
        blocks.append(tabulate(body, list(map(_markdown_text, headers)), "pipe", disable_numparse=True, colalign=sides))
    blocks.append("\n".join(f"- {with_commands(note, _markdown_text, '`{}`'.format)}" for note in table.notes))
    return "\n\n".join(filter(None, blocks)) + "\n"


_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # each would be an argument of the \\ before it
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "→": r"$\to$",
    "±": r"$\pm$",
    "²": r"\textsuperscript{2}",
    "–": r"\textendash{}",
    "−": "$-$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "…": r"\dots{}",
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθκμνξπρστφχψω"},
    "λ": r"$\lambda$",
}


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character.isspace():
        return " "
    # pdflatex stops at a character that it has no glyph for; it does build the common accented letters.
    return (
        character if re.fullmatch("[ -~][\u0300-\u030c\u0327]?|ß|ø", unicodedata.normalize("NFD", character)) else "?"
    )


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(map(_latex_character, text)))


def _latex_command(command: str) -> str:
    text = re.sub("[,/]", r"\g<0>\\allowbreak{}", _latex_text(command)).replace("'", r"\textquotesingle{}")
    return rf"\texttt{{{text}}}"


def _latex_cell(cell: Cell) -> str:
    text = _latex_text(cell.text)
    if cell.value is not None:
        text = re.sub(r"(?<=\d)e-0?(\d+)", r"$\\times10^{-\1}$", text)
        text = re.sub(r"(?<![^ ])-(?=\d)", "$-$", text)
    return rf"\textbf{{{text}}}" if cell.bold else text


def _latex_tabular(table: Table, rows: list[list[Cell]]) -> list[str]:
    sides = "".join("r" if numeric else "l" for numeric in table.numeric())
    shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    lines = [shrink, rf"\begin{{tabular}}{{{sides}}}", r"\toprule"]
    if spans := table.spans():
        ends = itertools.accumulate(width for _, width in spans)
        names = [rf"\multicolumn{{{width}}}{{c}}{{{_latex_text(name)}}}" for name, width in spans]
        rules = [rf"\cmidrule(lr){{{end - width + 1}-{end}}}" for (name, width), end in zip(spans, ends) if name]
        lines += [" & ".join(names) + r" \\", " ".join(rules)]
    lines += [" & ".join(map(_latex_text, table.columns)) + r" \\", r"\midrule"]
    lines += [" & ".join(map(_latex_cell, row)) + r" \\" for row in rows]
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _latex(table: Table) -> str:
    title = table.title.removeprefix(f"Table {table.id}: ")  # the user's paper numbers its own tables
    caption, label = _latex_text(f"{title}. {table.basis}".strip()), re.sub("[^A-Za-z0-9]+", "-", table.id)
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for start in range(0, len(table.rows) or 1, LATEX_PAGE_ROWS):  # a float cannot break across pages
        lines += [r"\begin{table*}[tp]", r"\centering\small"]
        if start:
            lines.append(rf"\addtocounter{{table}}{{-1}}\caption{{{_latex_text(title)}, continued.}}")
        else:
            lines += [rf"\caption{{{caption}}}", rf"\label{{tab:{label}}}"]
        if page := table.cells()[start : start + LATEX_PAGE_ROWS]:
            lines += _latex_tabular(table, page)
        if table.notes and start + LATEX_PAGE_ROWS >= len(table.rows):
            notes = r"\par ".join(with_commands(note, _latex_text, _latex_command) for note in table.notes)
            lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {notes}}}")
        lines.append(r"\end{table*}")
    return "\n".join(lines) + "\n"


_RENDERERS = {"md": _markdown, "latex": _latex, "csv": _csv, "json": _json}
