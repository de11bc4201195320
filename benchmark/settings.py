"""Dotted settings: profiles, and checking what users give."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from sfgda.benchmark.store import Value
from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.settings import DataSettings, setting


@dataclass(frozen=True)
class RecordSettings:
    points: bool = setting(False, "Keep a t-SNE of the target and its confidently wrong graphs, for Figures 1 and 2")


@cache
def profiles() -> dict[str, dict[str, Value]]:
    return yaml.safe_load(Path(__file__).with_name("profiles.yaml").read_bytes())


def profile_settings(name: str) -> dict[str, Value]:
    if name not in profiles():
        raise unknown("profile", name, profiles(), f"The profiles are {', '.join(profiles())}.")
    return profiles()[name]


def data_settings(dotted: Mapping[str, Any]) -> DataSettings:
    return DataSettings(**{key[5:]: value for key, value in dotted.items() if key.startswith("data.")})


def converted(key: str, given: Any, field: Mapping[str, Any]) -> Value:
    """`given`, which may be text, as the type of the setting's default and within its bounds."""
    kind, text = type(field["default"]), str(given).strip()
    try:
        value = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
        if kind is float and not math.isfinite(value):
            raise ValueError
    except (KeyError, ValueError):
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise SfgdaError(f"{key} must be {expected}, not '{given}'.") from None
    if field.get("choices") and value not in field["choices"]:
        raise unknown(f"value of {key}", text, field["choices"], f"Use {', '.join(field['choices'])}.")
    if field.get("low") is not None and value < field["low"]:
        raise SfgdaError(f"{key} must be at least {field['low']}, not {value}.")
    if field.get("high") is not None and value > field["high"]:
        raise SfgdaError(f"{key} must be at most {field['high']}, not {value}.")
    return value
