"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Something the user can put right. The message is one line that names the cause."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the choice nearest to a misspelt word, or else all of them."""
    choices = sorted(choices)
    if nearest := get_close_matches(word, choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices)}."
