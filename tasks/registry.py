"""Every task by id. Importing this loads no data and no numerical library."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache

from sfgda.tasks.catalogue import aligned_tasks, paper_tasks
from sfgda.tasks.catalogue_development import demo_tasks, development_tasks, test_tasks
from sfgda.tasks.catalogue_nodes import node_tasks
from sfgda.tasks.domains import Domain, Task, all_pairs, size_domains, task_between, user_data, whole_domain
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.settings import DataSettings

__all__ = [
    "Domain",
    "Task",
    "all_pairs",
    "all_tasks",
    "register_task",
    "select_tasks",
    "size_domains",
    "task_between",
    "user_data",
    "whole_domain",
]


@cache
def _tasks() -> dict[str, Task]:
    catalogues = (paper_tasks, aligned_tasks, development_tasks, demo_tasks, test_tasks, node_tasks)
    return {task.id: task for catalogue in catalogues for task in catalogue()}


def all_tasks() -> dict[str, Task]:
    """The paper's 138 tasks in its order, then the other built-in ones, then those registered since."""
    return dict(_tasks())


def register_task(task: Task) -> None:
    if task.id in _tasks():
        raise SfgdaError(f"The task id '{task.id}' is taken.")
    source, target = (domain.identity(DataSettings()) for domain in (task.source, task.target))
    if source == target and task.source.id != task.target.id:
        raise SfgdaError(f"The source and target of '{task.id}' have one identity. Give each user_data its own.")
    _tasks()[task.id] = task


def forget_task(task_id: str) -> None:
    _tasks().pop(task_id, None)


def select_tasks(patterns: Sequence[str]) -> list[Task]:
    """The tasks that any id, group name or glob selects, in the registry's order. No pattern means the 138."""
    chosen = {task.id for pattern in patterns or ["paper"] for task in _matching(pattern)}
    return [task for task in _tasks().values() if task.id in chosen]


def _matching(pattern: str) -> list[Task]:
    tasks = _tasks().values()
    if named := [task for task in tasks if pattern in (task.id, task.group)]:
        return named
    if matched := [task for task in tasks if fnmatchcase(task.id, pattern)]:
        # So that '*' and 'BZR/*' mean what the paper means by them.
        return [task for task in matched if task.group == "paper"] or matched
    spellings = [
        spelling
        for task in tasks
        for spelling in (task.id, task.group, f"{task.dataset}/*", f"{task.dataset}/{task.shift}/*")
    ]
    raise unknown("task", pattern, spellings, "`sfgda list tasks` shows them all.")
