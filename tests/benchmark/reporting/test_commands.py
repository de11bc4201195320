"""The reporting commands, as a user types them."""

import csv
import io
import json
import subprocess
import sys

import pytest

from sfgda.benchmark.reporting import api, paper

MAIN = "from sfgda.benchmark.cli import main; main()"
TORCH_WATCH = "import atexit, os, sys; atexit.register(lambda: 'torch' in sys.modules and os._exit(99)); "


@pytest.fixture
def sfgda(tmp_path):
    def run(*words, status=0, trains=False):
        command = [sys.executable, "-c", MAIN if trains else TORCH_WATCH + MAIN, *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_published_tables_need_no_results_and_no_torch(sfgda):
    done = sfgda("table", "iii", "VIII", "--published", "--format", "json")
    assert [table["id"] for table in json.loads(done.stdout)] == ["III", "VIII"]
    assert "Published figures" in done.stderr


def test_options_reach_the_table(sfgda, everything):
    options = ["--tasks", "NCI1/node/N0-*", "--methods", "gcn,s2plr", "--set", "s2plr.zeta=0.7", "--select", "oracle"]
    done = sfgda("table", "III", "--results", everything, *options, "--format", "csv")
    assert [row["method"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["gcn", "s2plr"]
    assert "with s2plr.zeta=0.7; 3 tasks; 2 seeds; oracle" in done.stderr


def test_an_export_can_be_compared(sfgda, everything, tmp_path):
    (tmp_path / "mine.csv").write_text(sfgda("export", "--results", everything, "--tasks", "BZR/*").stdout)
    words = ["compare", "--results", "mine.csv", "--against", everything, "--by", "method", "--format", "csv"]
    rows = list(csv.DictReader(io.StringIO(sfgda(*words).stdout)))
    assert len(rows) == 15 and all(abs(float(row["difference"])) < 1e-8 for row in rows)


def test_files_are_written(sfgda, tmp_path):
    sfgda("table", "I", "III", "--published", "--format", "latex", "--out", "out")
    sfgda("figure", "cd", "--published", "--out", "out")
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["figure-cd.pdf", "figure-cd.png", "table-I.tex", "table-III.tex"]


def test_nothing_to_show_is_a_failure(sfgda, record, folder, tmp_path):
    assert "no results folder" in sfgda("table", "III", status=1).stderr
    assert "--study cost" in sfgda("table", "XI", "--results", folder([record(paper.SHOWCASE, "gcn")]), status=1).stdout
    assert not (tmp_path / "sfgda-results").exists()


@pytest.mark.full
def test_everything_renders_from_a_smoke_run_of_every_study(sfgda, shared, tmp_path):
    """One task for each table. The shared archives lack Syn-Products, OGB-Arxiv and CIFAR-10."""
    studied = [paper.tasks_of(dataset, shift)[0] for dataset, shift in paper.STUDIED_SHIFT.items()]
    first = [paper.tasks_of(dataset, shift)[0] for dataset, shift in paper.PARTITIONS if dataset != "CIFAR10"]
    grids = {
        **dict.fromkeys(["ablations", "pseudo-labels", "thresholds", "experts"], studied),
        **dict.fromkeys(["committees", "cost", "embeddings"], [paper.SHOWCASE]),
        "matcha": paper.MATCHA_TASKS[:1],
        "matcha-losses": paper.CSBM_TASKS[:1],
    }
    smoke = ["--profile", "smoke", "--seeds", "1"]
    sfgda("run", "--tasks", ",".join(first), "--methods", "gmt,soga,s2plr", *smoke, trains=True)
    for study, tasks in grids.items():
        sfgda("run", "--study", study, "--tasks", ",".join(tasks), *smoke, trains=True)
    results = tmp_path / "sfgda-results"
    sfgda("table", "VIII", "IX", "--tasks", "Mutagenicity/*")
    for table in api.tables(["all", "checks"], results, tasks=[*first, "Syn-Cora/*", "CSBM/*"]):
        assert table.rows and table.basis.startswith(("Measured", "Computed")), (table.id, table.notes)
        assert not table.basis.startswith("Measured") or "profile smoke" in " ".join([table.basis, *table.notes])
    assert len(api.table("V", results).rows) == 15 and len(api.table("XI", results).rows) == 7
    assert all(len(api.table(id, results).rows) == 6 for id in ("VII", "XII", "XIII", "XIV", "XV"))
    for picture in api.figures(["all", "4"], results):
        assert picture.save(tmp_path), (picture.id, picture.notes)
    sfgda("report")
    assert (tmp_path / "report.html").read_text().count("<img") == 9
