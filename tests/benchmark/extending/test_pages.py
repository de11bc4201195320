"""The tutorial and the guide, run as their pages show them, from outside the checkout."""

import json
import os
import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest
from own_files import molecule_rows, write_csv
from support import sfgda
from typer.testing import CliRunner

from sfgda.benchmark.cli import app
from sfgda.tasks.registry import all_tasks, forget_task

ROOT = Path(__file__).parents[3]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)


def commands(page):
    return [shlex.split(line)[1:] for block in blocks(page, "sh") for line in block.splitlines()]


def invoke(*arguments):
    result = CliRunner().invoke(
        app, [*arguments, *["--workers", "1"] * (arguments[0] == "run")], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = all_tasks()
    yield
    for task in all_tasks().keys() - before:
        forget_task(task)


def test_the_pages_show_the_example_files():
    shown = blocks("adding-a-method.md", "python") + blocks("your-data.md", "python")
    names = ["self_training", "ordinary_pyg", "own_graphs"]
    assert shown == [(ROOT / "examples" / f"{name}.py").read_text() for name in names]
    assert len(shown[0].splitlines()) <= 30 and len(shown[2].splitlines()) <= 15


def test_the_tutorial():
    for name, code in zip(["self_training.py", "ordinary_pyg.py"], blocks("adding-a-method.md", "python")):
        Path(name).write_text(code)
    outputs, models = [], []
    for command in commands("adding-a-method.md"):
        outputs.append(invoke(*command))
        models.append({path: path.stat().st_mtime_ns for path in Path().glob("sfgda-results/shared/*")})
    checked, _, _, tables, sweep, checked_pyg = outputs
    assert "passed 11 of 11" in checked and "passed 11 of 11" in checked_pyg
    assert len(models[1]) == 1 and models[2] == models[1]
    assert all("Self-training" in table for table in tables.split("Table X", 1))
    assert "threshold=0.1" in sweep
    assert "self_training.threshold" in invoke("list", "settings", "--plugin", "self_training.py")


def test_the_guide():
    write_csv(Path("source.csv"), molecule_rows(60, 4))
    write_csv(Path("target.csv"), molecule_rows(30, 7))
    Path("mine.yaml").write_text(*blocks("your-data.md", "yaml"))
    for command in commands("your-data.md"):
        last = invoke(*command, *["--profile", "smoke"] * (command[0] in ("train", "run")))
    assert "3 tasks" in last and all("S²PLR" in table for table in last.split("Table X", 1))

    columns = ["probability_active", "probability_inactive"]
    predictions, shot, again = (pd.read_csv(f"{name}.csv") for name in ("predictions", "shot", "again"))
    assert shot[columns].equals(again[columns]) and not shot[columns].equals(predictions[columns])
    parts = json.loads(Path("models/card.json").read_text())["parts"]
    assert [part["role"]["name"] for part in parts] == ["gmt", "gin", "pathnn", "gcn", "count_model", "wl_svm"]

    records = [json.loads(path.read_text()) for path in Path().glob("sfgda-results/records/*")]
    (record,) = (r for r in records if (r["task"], r["method"]) == ("Sites/given/source-target", "ballast"))
    from sklearn.metrics import roc_auc_score

    inactive = pd.read_csv("target.csv")["label"] == "inactive"
    assert record["score"] == pytest.approx(100 * roc_auc_score(inactive, predictions["probability_inactive"]))
    assert record["source"]["hash"] == parts[0]["hash"]


def test_the_python_example(capsys):
    assert len(runpy.run_path(str(ROOT / "examples" / "own_graphs.py"))["predictions"].table) == 100
    assert "Accuracy on the 100 with a label" in capsys.readouterr().out


def test_an_installed_package_adds_its_method_and_tasks(tmp_path):
    site = tmp_path / "site"
    (site / "mine-1.dist-info").mkdir(parents=True)
    (site / "mine-1.dist-info" / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (site / "mine-1.dist-info" / "entry_points.txt").write_text("[sfgda]\nself_training = self_training\n")
    (site / "self_training.py").write_text(blocks("adding-a-method.md", "python")[0] + blocks("data.md", "python")[0])
    listed = sfgda("list", env=os.environ | {"PYTHONPATH": str(site)})
    assert "self_training" in listed.stdout and "Rings/node/D0-D1" in listed.stdout, listed.stderr
