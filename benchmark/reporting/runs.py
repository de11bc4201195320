"""One score, whether it came from a record, a user's CSV file or a paper."""

from dataclasses import dataclass, field

from sfgda.benchmark.store import Record, Value

MEASURED = "measured"
PUBLISHED = "published"


@dataclass(slots=True)
class Run:
    """A seed's score, or with `seed` None a mean over seeds that someone else took."""

    task: str
    method: str
    title: str
    family: str
    score: float
    origin: str  # measured, published, or the name of a CSV file
    place: str  # the folder, or the file and row, that holds it
    level: str = "graph"
    group: str = "paper"
    seed: int | None = None
    std: float | None = None
    profile: str = ""  # empty where it is not known
    variant: dict[str, Value] = field(default_factory=dict)
    settings: dict[str, Value] = field(default_factory=dict)
    record: Record | None = None
    packed: bool = False

    @classmethod
    def from_record(cls, record: Record, place: str = "", packed: bool = False) -> "Run":
        # record.* settings change what is kept of a run, never its score.
        variant = {key: value for key, value in record["variant"].items() if not key.startswith("record.")}
        return cls(
            record["task"],
            record["method"],
            record["title"],
            record["family"],
            record["score"],
            MEASURED,
            place,
            level=record["level"],
            group=record["group"],
            seed=record["seed"],
            profile=record["profile"],
            variant=variant,
            settings=record["settings"],
            record=record,
            packed=packed,
        )

    @property
    def details(self) -> Record:
        """The record, for tables that have asked for runs that have one."""
        assert self.record is not None
        return self.record


def canonical(value: Value) -> Value:
    """One form for a setting's value, so that 0, 0.0 and "0" are equal, and so are false and "False"."""
    text = str(value).lower()
    try:
        return float(text)
    except ValueError:
        return text
