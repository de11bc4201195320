"""Scores from elsewhere, and the spreadsheets that they come in."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sfgda.benchmark.reporting import api, paper
from sfgda.benchmark.reporting.render import render
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.spreadsheets import csv_text, read_sheet

A, B = paper.tasks_of("NCI1", "node")[:2]
CLEAN = f"task,method,seed,score\n{A},gcn,0,50.5\n{A},gcn,1,52.25\n{A},s2plr,0,60.0\n{A},s2plr,1,61.5\n"


@pytest.fixture
def sheet(tmp_path):
    def write(text, name="scores.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.lower(),
        CLEAN.replace("\n", "\n,,,\n\n"),
        'Our "final" scores, by task\n\n' + CLEAN,
        CLEAN.replace("60.0", '"60,0 %"').replace("s2plr", "S²PLR"),
        CLEAN + CLEAN.splitlines()[0],
        CLEAN + f"{B},gcn,0,n/a\n",
    ],
)
def test_spellings_give_the_same_table(sheet, text):
    clean = render(api.table("XIX", sheet(CLEAN)))
    assert "51.4±1.2" in clean
    assert render(api.table("XIX", sheet(text))) == clean


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"{A},GCN,1,70", "row 6: gcn on .* is given twice; the duplicate is row 3"),
        (f"{A},gcn,,70", "row 6: .* given twice"),
        ("NCII/node/N0-N1,gcn,0,70", "row 6: Unknown task .* Did you mean NCI1/node/N0-N1"),
        (f"{B},gcn,0,0.7", "row 6: 0.7 looks like a fraction"),
        (f"{B},gcn,0,170", "row 6: 170 is not a percentage"),
        (f"{B},gcn,0,good", "row 6: score is 'good'"),
        (f"{B},gcn,0,inf", "row 6: score is 'inf'"),
        (f"{B},gcn,0.5,70", "row 6: the seed"),
        (f"{B},,0,70", "row 6: the method is missing"),
        (f"{B},gcn,0,70,5", "row 6: 5 cells under 4 headings"),
    ],
)
def test_a_bad_row_is_named(sheet, row, message):
    with pytest.raises(SfgdaError, match=message):
        api.table("III", sheet(CLEAN + row))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("task,method,accuracy\n", "no header row with the columns task, method, score"),
        ("task,method,score\n", "holds no scores"),
        ("task,method,score,Score\n", "two columns named 'score'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named(sheet, content, message):
    with pytest.raises(SfgdaError, match=message):
        api.table("III", sheet(content))


def test_a_users_scores_are_labelled_beside_ours(sheet, record, folder):
    theirs = sheet("dataset,shift,source,target,method,mean,std\nNCI1,node,N0,N1,MyNet,70,1\n", "theirs.csv")
    results = [folder([record(A, "s2plr", 0, 60)]), theirs]
    for table in api.tables(["III", "XIX", "XIV"], results, methods=["+MyNet"]):
        assert [row[0] for row in table.rows] == ["S²PLR [measured]", "MyNet [theirs.csv]"]
        assert [row["origin"] for row in table.tidy()] == ["measured", "theirs.csv"]
    with_paper = api.table("III", theirs, published=True, methods=["+MyNet"])
    assert with_paper.rows[0][0] == "WL [published]" and len(with_paper.rows) == 16


def test_an_export_gives_the_same_tables(sheet, everything):
    exported = api.export(everything, tasks=["Mutagenicity/*", "CSBM/*"])
    assert exported.columns[:6] == ["task", "method", "variant", "seed", "profile", "score"]
    ids, path = ["III", "X", "V", "VII", "XVIII"], sheet(render(exported, "csv"))
    for ours, again in zip(api.tables(ids, everything, tasks=["Mutagenicity/*"]), api.tables(ids, path)):
        assert ours.rows and [[c.text for c in row] for row in ours.cells()] == [
            [c.text for c in row] for row in again.cells()
        ]


def test_an_export_keeps_odd_names_tasks_and_scores(sheet, record, folder):
    exported = render(api.export(folder([record("mine/lab/a-b", "=1+1", 0, 0.5)])), "csv")
    assert ",'=1+1," in exported and ",=" not in exported
    assert [(row["method"], row["overall_avg"]) for row in api.table("III", sheet(exported)).tidy()] == [("=1+1", 0.5)]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text('ab=+-@,;"\n é', min_size=1).map(str.strip))
def test_written_text_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(csv_text(["id", "text"], [[1, text]]), encoding="utf-8")
    assert [row["text"] for row in read_sheet(path, ["id", "text"])] == [text]
