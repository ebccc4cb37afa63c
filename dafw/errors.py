"""Mistakes that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Its message names the cause and the fix. The CLI prints it and exits with status 2."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them."""
    known = sorted(map(str, choices))
    nearest = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {abridge(known, 30)}."


def abridge(items: Iterable[object], limit: int = 8) -> str:
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest if words else "(none)"
