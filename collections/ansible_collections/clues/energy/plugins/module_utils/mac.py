"""MAC addresses as people write them, and as YAML 1.1 leaves them. Imports nothing from Ansible."""

from __future__ import annotations

import re

SEPARATED = re.compile(r"[0-9a-f]{1,2}(:[0-9a-f]{1,2}){5}")
GROUPED = re.compile("x{12}|x{6}[.:-]x{6}|(x{4}[.:-]){2}x{4}|(xx[.-]){5}xx".replace("x", "[0-9a-f]"))

# The values that twelve decimal digits can become, by how they were written.
BASE_60 = range(10 * 60**5, 100 * 60**5)  # 12:34:56:01:02:03
DECIMAL = range(10**11, 10**12)  # 123456010203
OCTAL = range(8**6, 8**11)  # 001122334455; anything smaller has no vendor part, and is more likely a slip


def parse_mac(value: object) -> str:
    """`value` as aa:bb:cc:dd:ee:ff. Raises ValueError if it is no MAC address, or might be more than one."""
    digits = _digits(value)
    if digits is not None:
        return ":".join(digits[start : start + 2] for start in range(0, 12, 2))
    if isinstance(value, (int, float)):
        raise ValueError(f"the MAC address was read as the number {value}, and cannot be recovered; quote it")
    raise ValueError(f"{value!r} is not a MAC address; write six bytes in hexadecimal, such as 52:54:00:ab:cd:ef")


def parse_secureon(value: object) -> bytes:
    """A SecureOn password, which is written like a MAC address. The error does not repeat it."""
    ambiguous = isinstance(value, int) and int(value) in BASE_60 and int(value) in OCTAL
    digits = None if ambiguous else _digits(value)
    if digits is None:
        raise ValueError("the SecureOn password must be six bytes, written like a MAC address and quoted")
    return bytes.fromhex(digits)


def _digits(value: object) -> str | None:
    if isinstance(value, str):
        text = value.strip().lower()
        if SEPARATED.fullmatch(text):
            return "".join(group.zfill(2) for group in text.split(":"))
        return re.sub("[.:-]", "", text) if GROUPED.fullmatch(text) else None
    if isinstance(value, int):
        return _digits_of_integer(int(value))
    if isinstance(value, float) and 1 < value < 10**6 and not value.is_integer():
        # Only 001122.334455 becomes a fraction; with two dots it stays text.
        text = f"{value:013.6f}"
        return text.replace(".", "") if float(text) == value else None
    return None


def _digits_of_integer(number: int) -> str | None:
    # Where base 60 and octal overlap, the octal reading starts with 07: a multicast address, which no card has.
    if number in BASE_60:
        return f"{number // 60**5}" + "".join(f"{number // 60**place % 60:02}" for place in range(4, -1, -1))
    if number in DECIMAL:
        return str(number)
    return f"{number:012o}" if number in OCTAL else None
