"""What the user asked to see: which tasks, methods, profile and settings."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from sfgda.benchmark.reporting import paper
from sfgda.benchmark.reporting.evidence import Evidence
from sfgda.benchmark.reporting.runs import Run, canonical
from sfgda.benchmark.store import Value
from sfgda.tasks.errors import unknown
from sfgda.tasks.registry import all_tasks, select_tasks

PROFILES = ("paper", "laptop", "smoke")  # the order in which equal coverage is settled
SELECTIONS = ("last", "oracle")


@dataclass(frozen=True)
class Query:
    evidence: Evidence
    tasks: Set[str] | None = None  # the ids that --tasks selects
    methods: Sequence[str] = ()  # NAME chooses, +NAME adds; also `references` and `all`
    profile: str | None = None
    settings: Mapping[str, Value] = field(default_factory=dict)
    reference: str | None = None
    select: str = "last"
    prepare: bool = False  # whether the data set statistics may download and prepare data

    def check(self) -> None:
        """Refuse a name that is misspelt, as against one that merely lacks records."""
        runs = self.evidence.scores()
        if self.select not in SELECTIONS:
            raise unknown("selection", self.select, SELECTIONS, "It is last or oracle.")
        if self.profile and self.profile not in (profiles := {*PROFILES, *(run.profile for run in runs)}):
            raise unknown("profile", self.profile, profiles - {""})
        if self.settings and runs:
            keys = {key for run in runs for key in run.settings}
            for key in self.settings.keys() - keys:
                raise unknown("setting", key, keys, "None of these results has it.")
        methods = {*paper.METHODS, *paper.REFERENCE_ROWS, *(run.method for run in runs)}
        for method in {*self.chosen_methods(), *self.added_methods()} - methods:
            raise unknown("method", method, methods, "None of these results has it.")

    def as_published(self) -> "Query":
        """The same tasks and methods in the paper, which knows nothing of profiles, settings or a user's reference."""
        return Query(Evidence(published=True), self.tasks, self.methods)

    def wants(self, task: str) -> bool:
        return self.tasks is None or task in self.tasks

    def narrow(self, tasks: Iterable[str]) -> list[str]:
        return [task for task in tasks if self.wants(task)]

    def graph_tasks(self) -> list[str]:
        """What a summary covers: the tasks named; else the paper's; else, if those have no scores, any that do."""
        runs = [run for run in self.evidence.scores() if self.profile is None or run.profile in (self.profile, "")]
        groups = {run.task: run.group for run in runs if run.level == "graph"}
        if self.tasks:
            registered = [task.id for task in all_tasks().values() if task.level == "graph"]
            return self.narrow(dict.fromkeys(registered + sorted(groups)))
        return sorted(groups) if groups and "paper" not in groups.values() else paper.TASKS

    def chosen_methods(self) -> list[str]:
        return [name for name in self.methods if not name.startswith("+") and name not in ("references", "all")]

    def added_methods(self) -> list[str]:
        added = [name[1:] for name in self.methods if name.startswith("+") and name != "+references"]
        if self.reference:
            added.append(self.reference)
        if {"references", "+references"} & set(self.methods):
            added += paper.REFERENCE_ROWS
        return added

    def method_ids(self, runs: Sequence[Run]) -> list[str]:
        """The rows of a table of methods, given the runs on its tasks."""
        present = {run.method for run in runs}
        usual = [method for method in paper.METHODS if method in present]
        further = sorted(present - paper.METHODS.keys())
        if self.chosen_methods():
            methods = self.chosen_methods()
        elif not usual and further:
            methods = further
        else:  # on the paper's tasks, a method without records is a gap to report
            methods = usual if usual and all(run.group != "paper" for run in runs) else list(paper.METHODS)
        return list(dict.fromkeys([*methods, *self.added_methods(), *(further if "all" in self.methods else ())]))

    def one_profile(self, runs: Sequence[Run]) -> tuple[str, list[str]]:
        """The profile to show, which is the one named or the best covered, and the others that have runs."""
        cells = defaultdict(list)
        for run in runs:
            if run.profile:
                cells[run.profile].append((run.task, run.method))
        if self.profile or not cells:
            return self.profile or "", []
        ordered = [profile for profile in dict.fromkeys([*PROFILES, *cells]) if profile in cells]
        best = max(ordered, key=lambda profile: (len(set(cells[profile])), len(cells[profile])))
        return best, [profile for profile in ordered if profile != best]


def named_tasks(patterns: Sequence[str], evidence: Evidence) -> set[str]:
    """What `--tasks` selects, by the registry's rules, among its tasks and a plug-in's that have scores."""
    groups = {task: group for task, (_, group) in evidence.known_tasks().items()}
    named: set[str] = set()
    for pattern in patterns:
        exact = [task for task, group in groups.items() if pattern in (task, group)]
        globbed = [task for task in groups if fnmatch.fnmatchcase(task, pattern)]
        matched = exact or [task for task in globbed if groups[task] == "paper"] or globbed
        named.update(matched or (task.id for task in select_tasks([pattern])))  # which raises, with a hint
    return named


def common_variant(runs: Sequence[Run], besides: Iterable[str] = ()) -> dict[str, Value]:
    """The non-default settings that every run has, among the runs to which they apply at all."""
    candidates = {key: value for run in runs for key, value in run.variant.items()}
    for key in besides:
        candidates.pop(key, None)
    return {
        key: value
        for key, value in candidates.items()
        if all(key in run.variant and _same(run.variant[key], value) for run in runs if key in run.settings)
    }


def has_settings(run: Run, wanted: Mapping[str, Value]) -> bool:
    """Whether the run has the wanted value of each setting that applies to it, and the default of every other."""
    return run.variant.keys() <= wanted.keys() and all(
        _same(run.settings[key], value) for key, value in wanted.items() if key in run.settings
    )


def _same(first: Value, second: Value) -> bool:
    return canonical(first) == canonical(second)
