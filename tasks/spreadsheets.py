"""CSV files as people and spreadsheets write them, and as spreadsheets may safely open them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sfgda.tasks.errors import SfgdaError

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # lines; those above the header are titles
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}


@dataclass(frozen=True)
class SheetRow:
    """One row, by column name in lower case with underscores. A column that the file lacks reads as empty."""

    path: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def fault(self, message: object) -> SfgdaError:
        """An error that names this row."""
        return SfgdaError(f"{self.path}, row {self.line}: {message}")

    def number(self, column: str) -> float | None:
        """With a decimal point or comma and an optional %; None where the cell holds no value."""
        if self[column].lower() in NO_VALUE:
            return None
        try:
            value = float(self[column].removesuffix("%").replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.fault(f"{column} is '{self[column]}', which is not a number.")
        return value


def column_name(heading: str) -> str:
    """The key under which a `SheetRow` holds the column with this heading."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def read_sheet(path: Path, *layouts: Sequence[str]) -> list[SheetRow]:
    """The rows below the first line that has every column of one of the layouts. Empty rows are left out."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SfgdaError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SfgdaError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    lines = io.StringIO(text).readlines()
    for start, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in SEPARATORS:
            names = [column_name(heading.strip().strip('"')) for heading in line.split(separator)]
            if any({column_name(column) for column in layout} <= set(names) for layout in layouts):
                return _rows(path, lines[start:], start, separator)
    wanted = "; or ".join(", ".join(layout) for layout in layouts)
    raise SfgdaError(f"{path} has no header row with the columns {wanted}.")


def _rows(path: Path, lines: list[str], skipped: int, separator: str) -> list[SheetRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        header = next(reader)
        names = [column_name(heading) for heading in header]
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise SfgdaError(f"{path} has two columns named '{repeated[0]}'.")
        for fields in reader:
            cells = [_unescaped(field.strip()) for field in fields]
            row = SheetRow(path, skipped + reader.line_num, dict(zip(names, cells)))
            if any(cells[len(names) :]):
                raise row.fault(f"{len(cells)} cells under {len(names)} headings. Quote cells that hold '{separator}'.")
            if any(cells) and fields != header:  # files that were joined end to end repeat their header
                rows.append(row)
    except csv.Error as error:
        raise SfgdaError(f"{path}, row {skipped + reader.line_num}: {error}.") from error
    return rows


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def safe_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_sheet` takes off."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A CSV file's content, in which text stays text."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([safe_cell(cell) for cell in row] for row in (columns, *rows))
    return buffer.getvalue()
