"""A cluster file: what jobs ask of SLURM, and the site's limits."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from sfgda.benchmark.catalog import Catalog
from sfgda.benchmark.grid import read_yaml
from sfgda.benchmark.settings import converted
from sfgda.tasks.domains import LEVELS
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.registry import all_tasks

_LOWEST = {"time_minutes": 2, "memory_gb": 1, "workers": 1, "gpus": 0, "job_minutes": 1e-4}
_LOWEST |= {"max_jobs": 1, "max_array_size": 1}
_OWN_OPTIONS = {
    *("array", "chdir", "cpus-per-task", "dependency", "error", "job-name", "mem", "nodes", "ntasks"),
    *("ntasks-per-node", "open-mode", "output", "signal", "time", "wait", "wrap"),
}


@dataclass(frozen=True)
class Resources:
    """What a method or a data set can override."""

    time_minutes: int = 240
    memory_gb: int = 16
    workers: int = 4


@dataclass(frozen=True)
class Preset(Resources):
    """slurm/gpu.yaml explains each field."""

    partition: str = ""
    account: str = ""
    qos: str = ""
    gpus: int = 0
    gpu_type: str = ""
    device: str = ""
    job_minutes: float = 120.0
    max_jobs: int = 1000
    max_array_size: int = 1000
    setup: list[str] = field(default_factory=list)
    sbatch: dict[str, Any] = field(default_factory=dict)
    methods: dict[str, dict[str, int]] = field(default_factory=dict)
    datasets: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, catalog: Catalog) -> "Preset":
        """slurm/gpu.yaml and slurm/cpu.yaml are also found where there is no checkout."""
        packaged = Path(__file__).parents[2] / "slurm" / path.name
        content = read_yaml(
            packaged if path.parent == Path("slurm") and not path.exists() and packaged.exists() else path
        )
        try:
            preset = cls(**_checked(content, cls()))
            methods = [
                name
                for level in LEVELS
                for kind in ("method", "reference", "encoder")
                for name in catalog.names(kind, level)
            ]
            preset = replace(
                preset,
                device=preset.device or ("cuda" if preset.gpus else "cpu"),
                methods=_overrides(preset.methods, "method", methods),
                datasets=_overrides(preset.datasets, "data set", {task.dataset for task in all_tasks().values()}),
            )
            preset._check()
        except SfgdaError as error:
            raise SfgdaError(f"{path}: {error}") from error
        return preset

    def _check(self) -> None:
        if self.device not in ("cpu", "cuda"):
            raise SfgdaError(f"device must be cpu or cuda, not '{self.device}'.")
        if not all(isinstance(line, str) for line in self.setup):
            raise SfgdaError("Each line of setup must be text; put it in quotes.")
        for name, value in self.options(self).items():
            if not re.fullmatch("[a-z][a-z-]+", str(name)) or not str(value).isprintable():
                raise SfgdaError(f"sbatch cannot take {name!r}: {value!r}. Give long options, as in {{nice: 100}}.")
        for name in _OWN_OPTIONS & self.sbatch.keys():
            raise SfgdaError(f"sbatch's --{name} is set by sfgda.")

    def resources(self, methods: Iterable[str], dataset: str) -> Resources:
        """Where overrides disagree, the most time and memory and the fewest workers count."""
        overrides = [*(self.methods.get(name, {}) for name in methods), self.datasets.get(dataset, {})]

        def values(name: str) -> list[int]:
            return [override[name] for override in overrides if name in override] or [getattr(self, name)]

        return Resources(max(values("time_minutes")), max(values("memory_gb")), min(values("workers")))

    def seconds_per_job(self, resources: Resources) -> float:
        """Of all its workers together. Estimates are rough, so half of the time limit is left spare."""
        return 60 * min(self.job_minutes, resources.time_minutes / 2) * resources.workers

    def options(self, resources: Resources) -> dict[str, Any]:
        """For sbatch. Where the file names no partition, account or QOS, sbatch's own variables do."""
        options: dict[str, Any] = {
            name: getattr(self, name) or os.environ.get(f"SBATCH_{name.upper()}")
            for name in ("partition", "account", "qos")
        }
        options["gres"] = ":".join(filter(None, ["gpu", self.gpu_type, str(self.gpus)])) if self.gpus else None
        options |= {"time": resources.time_minutes, "mem": f"{resources.memory_gb}G", "requeue": True}
        options |= {"nodes": 1, "ntasks": 1, "cpus-per-task": resources.workers} | self.sbatch
        return {
            name: value for name, value in options.items() if value is not None and value is not False and value != ""
        }


def _checked(content: Mapping[str, Any], defaults: Resources) -> dict[str, Any]:
    known = [item.name for item in fields(defaults)]
    checked = {}
    for key, value in content.items():
        if key not in known:
            raise unknown("key", str(key), known, f"The keys are {', '.join(known)}.")
        default = getattr(defaults, key)
        if value is None:
            continue
        if not isinstance(default, list | dict) and not isinstance(value, list | dict):
            value = converted(key, value, {"default": default, "low": _LOWEST.get(key)})
        if type(value) is not type(default):
            expected = {"list": "a list", "dict": "a mapping"}.get(type(default).__name__, "a single value")
            raise SfgdaError(f"{key} must be {expected}, not {value!r}.")
        checked[key] = value
    return checked


def _overrides(given: Mapping[str, Any], kind: str, known: Iterable[str]) -> dict[str, dict[str, int]]:
    for name, override in given.items():
        if name not in known:
            raise unknown(kind, str(name), known)
        if not isinstance(override, dict):
            raise SfgdaError(f"{name} must be a mapping, as in {{memory_gb: 64}}.")
    return {name: _checked(override, Resources()) for name, override in given.items()}
