"""The most that a user's input may hold. docs/your-data.md states these."""

from sfgda.tasks.errors import SfgdaError

LIMITS = {"bytes": 256 * 2**20, "lines": 1_000_000, "graphs": 1_000_000, "nodes": 50_000_000}
MOST_SMILES_CHARACTERS = 5000
MOST_CLASSES = 1000
MOST_CATEGORIES = 5000


def require_within(origin: object, **counts: int) -> None:
    for unit, count in counts.items():
        if count > LIMITS[unit]:
            raise SfgdaError(f"{origin} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}. Split it.")
