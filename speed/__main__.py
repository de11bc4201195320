"""Run the benchmark's parts, and print a table for each."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from sfgda.benchmark.machine import choose_device, provenance
from sfgda.benchmark.reporting.render import render
from speed import alone, epochs, grids, matcha


def main() -> None:
    parts = {
        "epochs": lambda: epochs.source_epochs(device),
        "graphata": lambda: epochs.graphata_epochs(device),
        "s2plr": lambda: grids.s2plr_tasks(bench),
        "grid": lambda: grids.whole_grid(bench),
        "workers": lambda: grids.two_workers(bench),
        "methods": lambda: alone.methods(bench.scratch, device),
        "memory": lambda: alone.memory(bench.scratch, device),
        "growth": lambda: alone.growth(bench.scratch, device),
        "commands": lambda: alone.commands(bench.scratch, device),
        "matcha": matcha.hop_cache,
        "large-graph": matcha.large_graph,
    }
    parser = argparse.ArgumentParser(prog="python -m speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {', '.join(parts)}")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--scale", type=float, default=0.1, help="the share of the epochs that long rows run")
    arguments = parser.parse_args()
    for name in set(arguments.parts) - set(parts):
        parser.error(f"unknown part {name}")
    device = str(choose_device(arguments.device))
    print(provenance(choose_device(device)))
    with TemporaryDirectory() as scratch:
        bench = grids.Bench(Path(scratch), device, arguments.scale)
        for name in arguments.parts or parts:
            print(render(parts[name]()), flush=True)


if __name__ == "__main__":
    main()
