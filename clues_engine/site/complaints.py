"""Hear what Ansible only logs about an inventory, and say it in one line that quotes no password."""

import math
import os
import re
import traceback
from pathlib import Path
from typing import Any

from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.text import encoding_of
from clues_engine.site.source import vault_remedy

_RANGE = re.compile(r"\[(\d*):(\d+)(?::(\d+))?\]|\[([a-zA-Z]):([a-zA-Z])\]")
_SLURM_RANGE = re.compile(r"[\w.-]*\[\d+[,-][\d,-]+\][\w.\[\],-]*")
# Parsers quote the text that they stumble on. A single character gives nothing away.
_QUOTATION = re.compile(r"""(?:,? (?:and )?got:|(?<!\w)['"](?!.['"]|<)(?<!['"].['"])).*""")
# Ansible's words where they give no line and no remedy, and ours.
_PLAINER = {
    r"Invalid data from file, expected dictionary": (
        "a host has a value where its variables belong; indent a variable under its host, or under the group's vars"
    ),
    r'Invalid "(\w+)" entry for "(\w+)" group': r"the \1 of the group \2 must be a mapping; write `name:`, no dash",
    r"Could not process '(.*?)': failed to combine": r"\1 holds no variables; write `name: value` on each line",
}
_INI = ("toml", "ini")
_SKIPPED = re.compile(r"Skipping (?:unexpected )?key \(([\w.-]*).*?\) in group \(([\w.-]*)")


class Refusal(BaseException):
    """Not an Exception, which Ansible would catch, to try its next parser on the same file."""


class Complaints:
    """Listens to the Ansible of this process from the moment it is made."""

    def __init__(self) -> None:
        import ansible.plugins.inventory as plugins
        from ansible.utils.display import Display

        self.reading_sources = True  # and not yet group_vars or host_vars
        self._failures: dict[str, BaseException] = {}
        self._ranged: set[str] = set()
        self._expand = plugins.expand_hostname_range
        plugins.expand_hostname_range = self._expand_range
        Display().error_as_warning = self._parser_failed
        Display().warning = self._warned

    def _expand_range(self, pattern: str) -> Any:
        if _SLURM_RANGE.fullmatch(pattern):
            raise Refusal(f"the inventory has the hosts {pattern}; Ansible writes a range with a colon: n[01:16]")
        size = math.prod(
            abs(ord(z) - ord(a)) + 1 if a else (int(last) - int(first or 0)) // max(1, int(step or 1)) + 1
            for first, last, step, a, z in _RANGE.findall(pattern)
        )
        if size > MAX_NODES:
            raise Refusal(f"{pattern} in the inventory names {size:,} hosts; the limit is {MAX_NODES:,}")
        self._ranged.update(names := self._expand(pattern))
        if len(self._ranged) > MAX_NODES:
            raise Refusal(
                f"the inventory's ranges name {len(self._ranged):,} hosts or more; the limit is {MAX_NODES:,}"
            )
        return names

    def _parser_failed(self, msg: str | None, exception: BaseException, *_: Any, **__: Any) -> None:
        if parser := re.search(r"with '([\w.]+)' plugin", msg or ""):
            self._failures[parser[1].rpartition(".")[2]] = exception

    def _warned(self, msg: str, *_: Any, obj: Any = None, **__: Any) -> None:
        """Where Ansible drops part of a file and goes on, clues_dry_run may be what it dropped."""
        if skipped := _SKIPPED.match(msg):
            raise Refusal(
                f"the group {skipped[2]} has the key {skipped[1]}, which Ansible skips; "
                "a group holds only hosts, vars and children, so check the spelling and the indentation"
            )
        if skipped := re.match(r"Skipping '([\w.-]*).* not a valid group definition", msg):
            raise Refusal(
                f"{skipped[1]} stands where the inventory needs a group, so Ansible skips it; "
                "put hosts under a group's hosts, and variables under its vars"
            )
        key = re.match(r"Found duplicate mapping key '([\w.\[\]:-]*)'", msg)
        if key and (key[1].startswith("clues_") or (self.reading_sources and not _in_variables_file(obj))):
            raise Refusal(f"{key[1]} is given twice{_place(obj)}, and Ansible drops the first; merge the two")

    def explain(self, error: BaseException) -> str:
        source = re.search(r"failed to parse inventory source (.*)", str(error))
        if not source or not self._failures:
            return f"Ansible cannot read the inventory: {vault_remedy(error) or _describe(error)}"
        path = Path(source[1])
        try:
            content = path.read_bytes()
        except OSError as unreadable:
            return f"the inventory {path} cannot be read: {unreadable.strerror}; mend its permissions"
        parser = next((each for each in _meant(path, content) if each in self._failures), next(iter(self._failures)))
        if encoding_of(content) == "utf-16":
            return f"the inventory {path} is in UTF-16, which Ansible cannot read; save it as UTF-8"
        if parser == "ini" and content.startswith(b"\xef\xbb\xbf["):
            return (
                f"the inventory {path} starts with a byte order mark, which Ansible's INI parser cannot read; "
                "save it as UTF-8 without BOM"
            )
        if "yaml" not in self._failures and parser == "ini" and _meant(path, content) != _INI:
            return f"Ansible cannot read {path} as INI, which its name stands for; if it is YAML, end the name in .yml"
        failure = self._failures[parser]
        if parser == "script":
            return f"the inventory script {path} failed: {_without_quotation(failure)}; try it with --list"
        problem = vault_remedy(failure) or _describe(failure).replace(f" ({path})", "").replace(f"({path}, ", "(")
        pasted = "; it holds no-break spaces, so replace those with plain ones" if b"\xc2\xa0" in content else ""
        return f"Ansible cannot read the inventory {path}: {problem}{pasted}"


def _meant(path: Path, content: bytes) -> tuple[str, ...]:
    """Ansible tries its parsers in turn on a file. These are the ones that its author had in mind."""
    if content.startswith(b"#!"):
        return ("script",)
    if re.search(rb"^plugin\s*:", content, re.MULTILINE):
        return ("auto",)
    if path.suffix in (".yml", ".yaml", ".json") or not re.search(rb"^(\xef\xbb\xbf)?\[\w", content, re.MULTILINE):
        return ("toml", "yaml", "ini")
    return _INI


def _describe(error: BaseException) -> str:
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)
    places = [place for each in causes for place in (_place(getattr(each, "obj", None)), _ini_line(each)) if place]
    place = next((each for each in places if re.search(r"line \d+\)$", each)), places[0] if places else "")
    if any(isinstance(each, UnicodeError) for each in causes):
        return f"a file is not in UTF-8{place}; save it as UTF-8"
    if denied := next((each for each in causes if isinstance(each, PermissionError) and each.filename), None):
        return f"this user may not read {os.fsdecode(denied.filename)}; mend its permissions"
    for pattern, plain in _PLAINER.items():
        if known := re.search(pattern, str(error)):
            return known.expand(plain)
    remedy = "mend it there, and quote any value with special characters" if "line " in place else "mend it"
    return f"{_without_quotation(error)}{place}; {remedy}"


def _without_quotation(error: BaseException) -> str:
    words = " ".join(str(error).split())
    # These quote only names of groups, plugins and files.
    harmless = re.search(r"Section \[[\w:]+\]|unknown plugin|TOML file", words)
    return (words if harmless else _QUOTATION.sub("", words)).rstrip(".:, ")


def _origin(thing: Any) -> Any:
    from ansible._internal._datatag._tags import Origin

    return thing if isinstance(thing, Origin) else Origin.get_tag(thing)


def _place(thing: Any) -> str:
    origin = _origin(thing)
    if not origin or not origin.path:
        return ""
    return f" ({origin.path}, line {origin.line_num})" if origin.line_num else f" ({origin.path})"


def _in_variables_file(thing: Any) -> bool:
    return bool(re.search(r"/(group|host)_vars/", _place(thing)))


def _ini_line(error: BaseException) -> str:
    """The INI parser forgets its line number before it reports, but the line is still in its frame."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        lines, line = frame.f_locals.get("lines"), frame.f_locals.get("line")
        if frame.f_code.co_name == "_parse" and lines and line and "decl" not in frame.f_locals:
            return f" (line {[each.strip() for each in lines].index(line) + 1})"
    return ""
