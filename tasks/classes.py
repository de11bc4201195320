"""Classes by their own names: words, -1 and 1, 1 to C."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.limits import MOST_CLASSES
from sfgda.tasks.raw import RawGraphs
from sfgda.tasks.spreadsheets import NO_VALUE

ClassName = int | str
UNLABELLED, FOREIGN = -1, -2
# Among words, these are classes, as in + and -, or none, weak and strong.
POSSIBLE_WORDS = {"-", "none"}


def class_names(source: RawGraphs) -> list[ClassName]:
    """In ascending order. Of spellings that differ in letter case alone, the commonest names the class."""
    if source.labels is None:
        raise SfgdaError(f"There are no graph labels in {source.origin}, and training needs them.")
    spellings = Counter(source.labels[row] for row in source.readable)
    by_key = {_key(text): text for text, _ in reversed(spellings.most_common())}
    numbers = sorted(key for key in by_key if not isinstance(key, str))
    missing = NO_VALUE if numbers else NO_VALUE - POSSIBLE_WORDS
    words = sorted(key for key in by_key if isinstance(key, str) and key not in missing)
    if odd := next((by_key[number] for number in numbers if not number.is_integer()), None):
        raise SfgdaError(f"The labels in {source.origin} must be classes, but {odd} looks like a measurement.")
    if numbers and words:
        raise SfgdaError(
            f"The labels in {source.origin} mix numbers and text, such as {by_key[numbers[0]]} and "
            f"'{by_key[words[0]]}'. Correct or empty those cells, or name every class in words."
        )
    names: list[ClassName] = [*map(int, numbers), *(by_key[word] for word in words)]
    if len(names) < 2:
        found = f"only one class, {names[0]}" if names else "no label"
        raise SfgdaError(f"There is {found}, in {source.origin}. Training needs at least two classes.")
    if len(names) > MOST_CLASSES:
        raise SfgdaError(f"There are {len(names):,} classes in {source.origin}, and the limit is {MOST_CLASSES:,}.")
    return names


def class_numbers(raw: RawGraphs, names: Sequence[ClassName]) -> np.ndarray:
    """For each graph, its class's place among `names`, or UNLABELLED, or FOREIGN for a label that is none of them."""
    if raw.labels is None:
        return np.full(len(raw.structure), UNLABELLED)
    places: dict[float | str, int] = dict.fromkeys(NO_VALUE, UNLABELLED)
    places |= {_key(str(name)): place for place, name in enumerate(names)}
    of_text = {text: places.get(_key(text), FOREIGN) for text in set(raw.labels)}
    return np.array([of_text[raw.labels[row]] for row in raw.readable], np.int64)


def require_metric(metric: str, names: Sequence[ClassName]) -> None:
    if metric == "roc_auc" and len(names) != 2:
        raise SfgdaError(f"ROC-AUC needs two classes, and the source has {len(names)}.")


def first_foreign(raw: RawGraphs, numbers: np.ndarray) -> str:
    assert raw.labels is not None
    return raw.labels[raw.readable[int(np.argmax(numbers == FOREIGN))]]


def _key(text: str) -> float | str:
    """1, +1, 1.0, 1,0 and 1e0 are one class, and so are Active and active."""
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split())
    return float(plain.replace(",", ".")) if re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", plain) else plain
