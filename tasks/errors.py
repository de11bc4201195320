"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable


class SfgdaError(Exception):
    """A fault that the user can mend. The command line prints the message without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str], hint: str = "") -> SfgdaError:
    """The error for a name that is not among `known`, with the nearest matches."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = [by_lower_case[match] for match in difflib.get_close_matches(name.lower(), by_lower_case, cutoff=0.5)]
    suggestion = f" Did you mean {' or '.join(near)}?" if near else ""
    return SfgdaError(f"Unknown {kind} '{name}'.{suggestion} {hint}".strip())
