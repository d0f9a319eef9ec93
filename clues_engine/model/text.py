"""Turns of phrase that messages share."""

import re
from collections.abc import Iterable

# An escaped backslash, a whole pair of surrogates, or half of one.
_ESCAPE = r"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def printable(text: str) -> str:
    """Reasons and errors quote other people's words, which must not steer the terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else "?" for char in text)


def with_whole_characters(json_text: str) -> str:
    """JSON can spell half a character, which Python reads and then cannot write."""
    if "\\ud" not in json_text and "\\uD" not in json_text:
        return json_text
    return re.sub(_ESCAPE, lambda found: found[1] or "\N{REPLACEMENT CHARACTER}", json_text)


def encoding_of(data: bytes) -> str:
    """A file that has been through Windows may be in UTF-16, or start with a byte order mark."""
    return "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"


def did_you_mean(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """The end of a message, or nothing if no name is near."""
    from difflib import get_close_matches

    return "".join(f"; did you mean {each}?" for each in get_close_matches(word, list(known), 1, likeness))
