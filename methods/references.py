"""Source-free reference rows, which show whether adaptation did anything."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sfgda.methods import Method, Outcome, Run, Source, artefact, method, setting
from sfgda.methods.core.run import SourceOnly


@method("committee", title="Committee average", family="reference", uses=())
class Committee(SourceOnly):
    committee: str = setting("gmt+gin+pathnn", "Source encoders joined by +")


@artefact("class_shares", side="source", about="class shares")
def class_shares(source: Source) -> dict[str, Tensor]:
    counts = torch.from_numpy(np.bincount(source.labels, minlength=source.classes))
    return {"shares": counts / counts.sum()}


@method("source_majority", title="Source majority", family="reference", needs=[class_shares], uses=())
class SourceMajority(Method):
    committee: str = ""

    def adapt(self, run: Run) -> Iterator[Outcome]:
        yield run.artefacts["class_shares"]["shares"].expand(len(run.target), -1)
