"""Matcha's node-level tasks, and independent CSBM draws on which to choose settings."""

from sfgda.tasks.domains import Domain, Task, task_between
from sfgda.tasks.recipes import Recipe, step

# Name: density and homophily.
CSBM_GRAPHS = {"homo": (5, 0.8), "hetero": (5, 0.2), "high": (10, 0.8), "low": (2, 0.8)}
CSBM_PAIRS = (("homo", "hetero"), ("hetero", "homo"), ("high", "low"), ("low", "high"))
CSBM_ATTRIBUTE_SHIFTS = {"structure": 0.0, "attribute": 0.02}

Side = tuple[str, Recipe, int]  # a domain's name, recipe and number of nodes


def _task(
    dataset: str, source: Side, target: Side, hops: int, width: int, shift: str = "structure", group: str = "node"
) -> Task:
    def domain(side: Side, role: str) -> Domain:
        name, recipe, nodes = side
        return Domain(dataset, name, f"{dataset}/{shift}/{name}-{role}", recipe, 1, nodes)

    settings = {"node.hops": hops, "node.width": width}
    domains = domain(source, "source"), domain(target, "target")
    return task_between(shift, *domains, level="node", group=group, settings=settings)


def _csbm_tasks(dataset: str, group: str, source_seed: int, target_seed: int) -> list[Task]:
    def side(name: str, attribute_shift: float, seed: int) -> Side:
        return name, step("nodes.csbm", *CSBM_GRAPHS[name], attribute_shift, seed), 5000

    return [
        _task(dataset, side(source, 0.0, source_seed), side(target, amount, target_seed), 9, 32, shift, group)
        for shift, amount in CSBM_ATTRIBUTE_SHIFTS.items()
        for source, target in CSBM_PAIRS
    ]


def _synthetic_task(dataset: str, function: str, nodes: int) -> Task:
    pair = step("nodes.synthetic_pair", dataset)
    source, target = (step(function, pair, role) for role in ("source", "target"))
    return _task(dataset, ("homo", source, nodes), ("hetero", target, nodes), 9, 32)


def node_tasks() -> list[Task]:
    papers = step("nodes.arxiv_papers")
    german, english = step("nodes.twitch", "DE", "source"), step("nodes.twitch", "ENGB", "target")
    early, whole = step("nodes.arxiv", papers, "source"), step("nodes.arxiv", papers, "target")
    return [
        *_csbm_tasks("CSBM", "node", 0, 1),
        _synthetic_task("Syn-Cora", "nodes.syn_cora", 1490),
        _synthetic_task("Syn-Products", "nodes.syn_products", 10000),
        _task("Twitch-E", ("DE", german, 9498), ("ENGB", english, 7126), 5, 8),
        _task("OGB-Arxiv", ("2011", early, 17000), ("2020", whole, 169343), 5, 128),
        *_csbm_tasks("CSBM-dev", "node-dev", 2, 3),
    ]
