"""Turns of phrase that messages share."""

from collections.abc import Iterable


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def printable(text: str) -> str:
    """Reasons and errors quote other people's words, which must not steer the terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else "?" for char in text)


def did_you_mean(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """The end of a message, or nothing if no name is near."""
    from difflib import get_close_matches

    return "".join(f"; did you mean {each}?" for each in get_close_matches(word, list(known), 1, likeness))
