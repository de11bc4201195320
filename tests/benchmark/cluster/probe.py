"""A plug-in that notes what it does in the folder PROBE, and misbehaves as the files there say."""

import os
import time
from pathlib import Path

from sfgda.methods import Method, encoder, method
from sfgda.methods.encoders.gcn import GCN

FOLDER = Path(os.environ["PROBE"])


def note(event):
    with (FOLDER / "events").open("a") as file:
        print(event, os.getpid(), file=file)


def misbehave(who, seed):
    note(f"began {who} {seed}")
    while (FOLDER / f"wait-{who}-{seed}").exists():
        time.sleep(0.05)
    if (FOLDER / f"raise-{who}-{seed}").exists():
        raise ValueError(f"the {who} was told to fail")
    note(f"ended {who} {seed}")


@encoder("frail", row=False)
class Frail(GCN):
    def fit(self, source):
        misbehave("source", source.streams.seed)
        return super().fit(source)


@method("probe")
class Probe(Method):
    committee: str = "frail"
    label: str = ""

    def adapt(self, run):
        misbehave("run", run.streams.seed)
        yield run.source_predictions[0]
