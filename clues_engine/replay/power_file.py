"""A node's power figures, from a YAML file."""

import re
from pathlib import Path

import yaml

from clues_engine.model.errors import InputError
from clues_engine.model.text import did_you_mean
from clues_engine.model.units import parse_duration
from clues_engine.model.watts import TAURUS, PowerModel
from clues_engine.replay.jobs import quoted

_KEYS = ("busy_watts", "idle_watts", "off_watts", "boot_watts", "stop_watts", "boot_time", "stop_time")
_WATTS = re.compile(r"(\d{1,6}(?:\.\d+)?)\s*(?:w|watts?)?", re.IGNORECASE)
_LARGEST_BYTES = 65536
_LONGEST_CHANGE_S = 86400
# Each pair is a figure, and one that it cannot exceed.
_ORDER = (
    ("idle_watts", "busy_watts"),
    ("off_watts", "idle_watts"),
    ("off_watts", "boot_watts"),
    ("off_watts", "stop_watts"),
)


def read_power_model(name: str) -> PowerModel:
    """``taurus``, or a file's path."""
    if name == "taurus":
        return TAURUS
    values: dict[str, float] = {}
    lines: dict[str, int] = {}
    for key_node, value_node in _entries(name):
        key, line = str(key_node.value), key_node.start_mark.line + 1
        try:
            if key in values:
                raise ValueError(f"{key} is also on line {lines[key]}; keep one")
            values[key], lines[key] = _value(key, value_node), line
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}") from None
    if missing := [key for key in _KEYS if key not in values]:
        raise InputError(f"{name} lacks {', '.join(missing)}; a power model needs all of {', '.join(_KEYS)}")
    for low, high in _ORDER:
        if values[low] > values[high]:
            raise InputError(
                f"{name}, line {lines[low]}: {low} ({values[low]:g}) is above {high} ({values[high]:g}, "
                f"line {lines[high]}); correct one of them"
            )
    return PowerModel(**{f"{key}_s" if key.endswith("time") else key: value for key, value in values.items()})


def _entries(name: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """Composed and not loaded, which keeps the lines, and stops YAML from reading 2:30 as 150."""
    try:
        with Path(name).open("rb") as file:
            root = yaml.compose(file.read(_LARGEST_BYTES).replace(b"\t", b" "), Loader=yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"the power model {name} cannot be read: {error.strerror}; name a file, or taurus") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{name}, line {line}: {error.problem}; write lines like `idle_watts: 95`") from None
    except (yaml.YAMLError, RecursionError):
        root = None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{name}, line 1: this is no power model; write lines like `idle_watts: 95`")
    return list(root.value)


def _value(key: str, node: yaml.Node) -> float:
    if key not in _KEYS:
        remedy = did_you_mean(key.lower(), _KEYS) or f"; use {', '.join(_KEYS)}"
        raise ValueError(f"{quoted(key)} is unknown{remedy}")
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError(f"{key} holds several values; give one")
    text = node.value.strip()
    if key.endswith("watts"):
        if not (found := _WATTS.fullmatch(text)):
            raise ValueError(f"{key} is {quoted(text)}; write watts from 0 to 999999, such as 95 or 9.75")
        return float(found[1])
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise ValueError(f"{key} is {quoted(text)}; {error}") from None
    if seconds > _LONGEST_CHANGE_S:
        raise ValueError(f"{key} is {quoted(text)}; write at most a day")
    return seconds
