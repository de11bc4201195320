"""The four formats, the figures and the report."""

import csv
import html
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt

from sfgda.benchmark.reporting import api, paper
from sfgda.benchmark.reporting.figures_scores import cliques
from sfgda.benchmark.reporting.points import points
from sfgda.benchmark.reporting.render import Table, render, show
from sfgda.tasks.graphs import Graphs

NAMES = ["a_b & <i>%", "=1+1", "*x* | _y_ `z` [a](b) &amp; \\", "$\\bad{ #^~ é ☃", "</script><img src=x>"]


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    return program


@pytest.fixture
def odd(record, folder):
    return folder(record(task, name) for task in paper.FROM_M0 for name in NAMES)


def test_names_stay_text_in_markdown(odd):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(render(api.table("III", odd)))
    cells = re.findall(r"<tr>\n<td[^>]*>(.*)</td>", page)
    assert not any("<" in cell for cell in cells) and sorted(map(html.unescape, cells)) == sorted(NAMES)


def test_names_stay_text_in_latex_csv_and_json(odd):
    table = api.table("III", odd)
    assert r"a\_b \& \textless{}i\textgreater{}\% &" in render(table, "latex")
    assert {row[0] for row in csv.reader(io.StringIO(render(table, "csv")))} == {"method", "'=1+1", *NAMES} - {"=1+1"}
    assert {row["method"] for row in json.loads(render(table, "json"))["rows"]} == set(NAMES)


@pytest.mark.parametrize(("format", "parse"), [("csv", str.split), ("json", lambda text: json.loads(text)["rows"])])
def test_notes_stay_out_of_machine_formats(capsys, format, parse):
    show(Table("t", "Title", ["a", "b"], [[-1.5, None]], ["A note."]), format)
    out, err = capsys.readouterr()
    assert parse(out) in (["a,b", "-1.5,"], [{"a": -1.5, "b": None}]) and err == "A note.\n"


def test_the_report_is_self_contained_and_escaped(odd):
    page = api.report(odd)
    assert "a_b &amp; &lt;i&gt;%" in page and "<i>" not in page and page.count("</script>") == 1
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert len(re.findall('<article id="table-', page)) == 32 and len(re.findall('<article id="figure-', page)) == 9
    assert "72.77" not in page.partition('id="table-III"')[2].partition("Published figures")[0]


def test_figures_draw_the_records(everything, tmp_path):
    pictures = {
        picture.id: picture for picture in api.figures(["1", "2", "3", "5", "6", "7", "cd", "gain"], everything)
    }
    assert [len(picture.figure.axes) for picture in pictures.values()] == [6, 1, 2, 4, 4, 5, 1, 2]
    assert not any("sfgda run" in note for picture in pictures.values() for note in picture.notes)
    lines = pictures["3"].figure.axes[0].containers[0][0].get_xydata()
    for zeta, mean in zip(paper.THRESHOLDS, lines[:, 1], strict=True):
        table = api.table(
            "scores", everything, tasks=[paper.SHOWCASE], methods=["s2plr"], settings={"s2plr.zeta": zeta}
        )
        assert mean == pytest.approx(table.tidy()[0]["mean"])
    assert [path.read_bytes()[:4] for path in pictures["cd"].save(tmp_path)] == [b"%PDF", b"\x89PNG"]


def test_a_figure_without_records_gives_the_command(record, folder, tmp_path):
    picture = api.figure(3, folder([record(paper.SHOWCASE, "s2plr")]))
    assert picture.save(tmp_path) == [] and "--study thresholds" in picture.notes[0]


def test_cliques_are_maximal():
    assert cliques(np.array([1, 1.5, 1.9, 2.6, 5]), 1) == [(0, 2), (2, 3)]


@pytest.mark.parametrize("embeddings", [None, np.zeros((8, 3), np.float32)])
def test_points(embeddings):
    graphs = Graphs.from_edges(np.eye(2), np.arange(16).reshape(8, 2).T, np.full(8, 2), np.arange(16) % 2)
    second = np.array([0.1, 0.7, 0.2, 0.9, 0.9, 0.9, 0.2, 0.9])
    source = np.column_stack([1 - second, second])
    kept = json.loads(json.dumps(points(graphs, np.arange(8) // 4, source[::-1], embeddings, source), allow_nan=False))
    assert np.shape(kept["xy"]) == (8, 2)
    assert [(wrong["index"], wrong["predicted"]) for wrong in kept["wrong"]] == [(3, 1), (6, 0), (1, 1)]
    assert (kept["wrong"][0]["edges"], kept["wrong"][0]["types"]) == ([[0, 1]], [0, 1])


@pytest.mark.full
def test_all_latex_compiles_and_fits(everything, odd, tmp_path):
    tables = api.tables(["all"], published=True) + api.compare(everything)
    tables += api.tables(["all", "checks", "scores"], everything) + api.tables(["I", "III", "X", "VII"], odd)
    body = "\\clearpage\n".join(render(table, "latex") for table in tables)
    start = (
        "\\documentclass{article}\\usepackage[margin=2cm]{geometry}\\usepackage{booktabs,graphicx}\\begin{document}\n"
    )
    (tmp_path / "all.tex").write_text(start + body + "\\end{document}\n", encoding="utf-8")
    command = [needs("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull" not in done.stdout and "too large" not in done.stdout


PROBE = """<script>
const table = document.querySelector("#table-III table");
table.querySelectorAll("th button")[3].click();
const scores = [...table.tBodies[0].rows].map(row => +row.cells[3].dataset.value);
addEventListener("load", () => document.title = JSON.stringify({
  sorted: scores.length == 15 && scores.every((score, i) => !i || score <= scores[i - 1]),
  fits: document.documentElement.scrollWidth <= innerWidth,
  drawn: [...document.images].filter(image => image.naturalWidth).length >= 8,
  offline: !performance.getEntriesByType("resource").length,
}));
</script>"""


@pytest.mark.full
@pytest.mark.parametrize("width", [500, 1400])  # Chromium's narrowest window
def test_the_report_works_in_chromium(everything, tmp_path, width):
    browser = needs("chromium")
    (tmp_path / "report.html").write_text(api.report(everything) + PROBE, encoding="utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--enable-logging=stderr", f"--user-data-dir={tmp_path}/profile", *offline]
    command = [browser, *options, f"--window-size={width},900", "--dump-dom", (tmp_path / "report.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert json.loads(re.search("<title>(.*)</title>", done.stdout)[1]) == dict.fromkeys(
        ["sorted", "fits", "drawn", "offline"], True
    )
    assert "CONSOLE" not in done.stderr
