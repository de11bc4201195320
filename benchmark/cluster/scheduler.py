"""SLURM's own commands. None of them needs accounting."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sfgda.tasks.errors import SfgdaError, unknown

_COMMANDS = ("sbatch", "srun", "squeue", "sinfo", "scontrol")
# A surrounding job's variables would make a new job run its parent's work, and the others override what we ask.
_PREFIXES = ("SLURM_", "SLURMD_", "SRUN_", "SBATCH_", "SQUEUE_", "SINFO_", "SCANCEL_", "SUBMITIT_")
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER")
_USE_RUN = "`sfgda run` runs the grid on this machine, and `sfgda submit --dry-run` needs no SLURM."


@contextmanager
def own_environment() -> Iterator[None]:
    hidden = {name: value for name, value in os.environ.items() if name.startswith(_PREFIXES) and name not in _KEPT}
    for name in hidden:
        del os.environ[name]
    try:
        yield
    finally:
        os.environ.update(hidden)


def call(*command: str) -> str:
    if not shutil.which(command[0]):
        raise SfgdaError(f"{command[0]} is not on the PATH.")
    with own_environment():
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if ended.returncode:
        raise SfgdaError(f"{command[0]} failed: {one_line(ended.stderr)}.")
    return ended.stdout


def one_line(complaint: str) -> str:
    return "; ".join(re.sub(r"^\w+: (error|fatal): ", "", line).rstrip(".") for line in complaint.strip().splitlines())


def queue(name: str) -> dict[str, str]:
    """The state of each unfinished job of this name, by id. Array elements are listed apart."""
    lines = call("squeue", "--noheader", "--all", "--array", f"--name={name}", "--format=%i %T").splitlines()
    return dict(map(str.split, lines))


def largest_array() -> int:
    """The site's limit. As the first question to SLURM, this also finds out whether there is one."""
    if absent := [command for command in _COMMANDS if not shutil.which(command)]:
        raise SfgdaError(f"There is no SLURM here: {absent[0]} is not on the PATH. {_USE_RUN}")
    try:
        configuration = call("scontrol", "show", "config")
    except SfgdaError as error:
        raise SfgdaError(f"SLURM does not answer. {error} {_USE_RUN}") from error
    return max(1, min(map(int, re.findall(r"(?:MaxArraySize|max_array_tasks) *= *(\d+)", configuration))))


def require_time(partitions: str, minutes: int) -> None:
    """SLURM accepts a job that is too long for its partition, and leaves it pending for ever."""
    limits = dict(map(str.split, call("sinfo", "--noheader", "--all", "--format=%P %l").splitlines()))
    default = [name.rstrip("*") for name in limits if name.endswith("*")]
    limits = {name.rstrip("*"): limit for name, limit in limits.items()}
    for name in partitions.split(",") if partitions else default:
        if name not in limits:
            raise unknown("partition", name, limits, f"This cluster has {', '.join(limits)}.")
        if minutes > (most := limit_minutes(limits[name])):
            raise SfgdaError(f"time_minutes is {minutes}, and the partition {name} allows {most:g}.")


def limit_minutes(limit: str) -> float:
    """From sinfo's [DAYS-][HOURS:]MINUTES:SECONDS, or its word for no limit."""
    if not limit[0].isdigit():
        return float("inf")
    days, hours, minutes, _ = [0, 0, *map(int, re.split("[-:]", limit))][-4:]
    return (days * 24 + hours) * 60 + minutes


def require_accepted(options: Mapping[str, object]) -> None:
    """Have SLURM judge a request without queueing it."""
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
    try:
        call("sbatch", "--test-only", *flags, "--wrap=true")
    except SfgdaError as error:
        raise SfgdaError(f"SLURM refuses {' '.join(flags)}. {error} Nothing was queued.") from error


def cancel(ids: Sequence[str]) -> None:
    call("scancel", "--quiet", *ids)
