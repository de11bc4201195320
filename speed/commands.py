"""Timing whole commands."""

import os
import subprocess
import sys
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


# A child's peak memory starts at its parent's, so a small process stands between.
_GO_BETWEEN = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}", end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def timed(*command: Any, environment: Mapping[str, str] | None = None) -> Cost:
    variables = {**os.environ, "OMP_NUM_THREADS": "1", **(environment or {})}
    wrapped = [sys.executable, "-S", "-c", _GO_BETWEEN, *map(str, command)]
    output, _, last = subprocess.check_output(wrapped, text=True, cwd=CHECKOUT, env=variables).rpartition("\n")
    wall, processor, kilobytes = last.split()
    return Cost(float(wall), float(processor), int(kilobytes) // 1024, output)


def options(settings: Mapping[str, Any]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]
