"""Timing whole commands."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SFGDA = [sys.executable, "-P", "-c", "from sfgda.benchmark.cli import main; main()"]
CHECKOUT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Cost:
    wall: float
    processor: float  # with the workers'
    megabytes: int  # of the largest process
    output: str

    def seconds(self, device: str) -> float:
        return self.processor if device == "cpu" else self.wall


def timed(*command: Any, environment: Mapping[str, str] | None = None) -> Cost:
    start, variables = time.perf_counter(), {**os.environ, "OMP_NUM_THREADS": "1", **(environment or {})}
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, cwd=CHECKOUT, env=variables
    ) as child:
        assert child.stdout
        output = child.stdout.read()
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise RuntimeError(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024, output)


def options(settings: Mapping[str, Any]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]
