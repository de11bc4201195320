"""The package as users install it, away from the checkout and beside files that could shadow it."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


def call(*command, **options):
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="installs from the git repository")
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.full)])
def test_the_demo_and_the_tables_work_from_an_installed_copy(source, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    # The libraries are borrowed, and sfgda is not: the .pth files of a folder that is added like this are not read.
    packages = call(python, "-c", "import site; print(site.getsitepackages()[0])").strip()
    Path(packages, "libraries.pth").write_text("\n".join(site.getsitepackages()))
    package = f"git+file://{CHECKOUT}"
    if source == "wheel":
        copy = shutil.copytree(CHECKOUT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
        call(python, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, copy)
        (package,) = tmp_path.glob("*.whl")
    call(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)

    (tmp_path / "user" / "methods").mkdir(parents=True)
    for shadow in ("methods/__init__.py", "tasks.py", "benchmark.py"):
        (tmp_path / "user" / shadow).write_text("raise SystemExit('shadowed')")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    place = {"cwd": tmp_path / "user", "env": environment | {"SFGDA_MIRROR": str(tmp_path / "user")}}
    assert packages in call(python, "-c", "import sfgda.tasks; print(sfgda.tasks.__file__)", **place)
    sfgda = python.with_name("sfgda")
    assert "72.11" in call(sfgda, "table", "III", "--published", **place)
    committed = [(CHECKOUT / f"results/rendered/tables/table-{id}.md").read_text() for id in ("III", "X")]
    assert call(sfgda, "table", "III", "X", "--results=results/laptop", **place) == "\n".join(committed)
    assert "10,350" in call(sfgda, "submit", "--cluster=slurm/gpu.yaml", "--dry-run", **place)
    demo = call(sfgda, "demo", **place)
    assert "Table III" in demo and "S²PLR vs. GMT" in demo and "6 tasks; 2 seeds" in demo
