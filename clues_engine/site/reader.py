"""A program that reads a Source on standard input, has Ansible render it, and prints the result or one message.

This is the only place that uses Ansible's inventory API, which it does not promise to keep.
"""

import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from clues_engine.model import nodeset
from clues_engine.model.errors import InputError
from clues_engine.model.site import NODE_GROUP
from clues_engine.site.cache import stamp
from clues_engine.site.source import COLLECTIONS, Loaded, Source, vault_remedy

_VOLATILE = re.compile(r"\b(lookup|query|q|now)\s*\(")
_HOST_RANGE = re.compile(r"\[(\d+):(\d+)(?::(\d+))?\]")


def read(source: Source) -> Loaded:
    from ansible import constants
    from ansible.cli import CLI
    from ansible.inventory.manager import InventoryManager
    from ansible.parsing.dataloader import DataLoader
    from ansible.plugins.loader import init_plugin_loader
    from ansible.vars.hostvars import HostVars
    from ansible.vars.manager import VariableManager

    init_plugin_loader([str(COLLECTIONS)])
    from clues_engine.site.build import build_site

    sources = list(source.inventories or constants.DEFAULT_HOST_LIST)
    paths = [Path(each) for each in sources if "," not in each or Path(each).exists()]
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no inventory at {path}; name one with -i, or draft one with `clues init`")
    files = [file for path in paths for file in _walk(path) if file.is_file() and not _holds_variables(file, path)]
    dynamic = [_is_dynamic(file) for file in files]
    read_at = time.time()
    # Stamped before they are read, so that an edit in between is noticed next time.
    stamps = {str(path): stamp(str(path)) for path in _watched(paths, source.limit)}

    loader = DataLoader()
    vault_ids = [*constants.DEFAULT_VAULT_IDENTITY_LIST, *source.vault_ids]
    loader.set_vault_secrets(CLI.setup_vault_secrets(loader, vault_ids=vault_ids, auto_prompt=False))
    inventory = InventoryManager(loader=loader, sources=sources)
    hostvars = HostVars(inventory, VariableManager(loader=loader, inventory=inventory), loader)
    names = [str(name) for name in inventory.get_groups_dict().get(NODE_GROUP, [])]
    watched = _WatchedVariables(hostvars)
    site = build_site(names, watched)
    return Loaded(
        site=site,
        limit=_limit(inventory, source.limit, names) if source.limit is not None else None,
        stamps=stamps,
        read_at=read_at,
        max_age_s=0 if watched.volatile else site.settings.inventory_max_age_s if any(dynamic) else None,
    )


def _walk(path: Path) -> Iterator[Path]:
    yield path
    for folder, folders, files in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in (*folders, *files) if not name.startswith("."))


def _holds_variables(file: Path, source: Path) -> bool:
    return bool({"group_vars", "host_vars"} & set(file.relative_to(source).parts))


def _watched(paths: list[Path], limit: str | None) -> Iterator[Path]:
    """Every file and folder that could change the outcome, whether or not it exists yet."""
    for path in paths:
        yield from _walk(path)
        for folder in ("group_vars", "host_vars"):
            yield from _walk(path.parent / folder) if path.is_file() else ()
    chosen = Path(os.environ.get("ANSIBLE_CONFIG") or "ansible.cfg").expanduser()
    yield chosen / "ansible.cfg" if chosen.is_dir() else chosen
    yield from (Path("ansible.cfg"), Path.home() / ".ansible.cfg", Path("/etc/ansible/ansible.cfg"))
    yield from (Path(term[1:]) for term in nodeset.terms(limit or "") if term.startswith("@"))


def _is_dynamic(file: Path) -> bool:
    """Whether a source is a script or a plugin's settings. Also refuses a host range too big for Ansible to expand."""
    content = file.read_text(errors="replace")
    if content.startswith("#!") and os.access(file, os.X_OK):
        return True
    for number, line in enumerate(content.splitlines(), 1):
        size = 1
        for first, last, step in _HOST_RANGE.findall(
            next(iter(line.split()), "") if "#" not in line.lstrip()[:1] else ""
        ):
            size *= (int(last) - int(first)) // max(1, int(step or 1)) + 1
        if size > nodeset.MAX_NODES:
            raise InputError(
                f"{file}, line {number}: the range names {size:,} hosts; the limit is {nodeset.MAX_NODES:,}"
            )
    return "\0" in content or bool(re.search(r"^plugin\s*:", content, re.MULTILINE))


class _WatchedVariables(Mapping[str, Mapping[str, Any]]):
    """Ansible's hostvars, noting whether a cached setting depends on a lookup, whose changes we could not see."""

    def __init__(self, hostvars: Any) -> None:
        self.volatile = False
        self._hostvars = hostvars

    def __getitem__(self, name: str) -> Mapping[str, Any]:
        from ansible.vars.hostvars import HostVarsVars

        from clues_engine.site.settings import SETTINGS, Scope

        raw = self._hostvars.raw_get(name)
        todo = [each for each in raw if each in SETTINGS and SETTINGS[each].scope is not Scope.SECRET]
        seen = set(todo)
        while todo and not self.volatile:
            # repr() leaves a vaulted value encrypted.
            if "{" in (source := repr(raw[todo.pop()])):
                self.volatile = bool(_VOLATILE.search(source))
                mentioned = (set(re.findall(r"\w+", source)) & raw.keys()) - seen - {"groups", "vars"}
                todo.extend(mentioned)
                seen |= mentioned
        variables: Mapping[str, Any] = HostVarsVars(raw | {"hostvars": self._hostvars}, self._hostvars._loader, name)
        return variables

    def __contains__(self, name: object) -> bool:
        return name in self._hostvars

    def __iter__(self) -> Iterator[str]:
        yield from self._hostvars

    def __len__(self) -> int:
        return len(self._hostvars)


def _limit(inventory: Any, pattern: str, names: list[str]) -> frozenset[str]:
    """Ansible's patterns, and folded node sets too."""
    patterns: list[str] = []
    for term in nodeset.terms(pattern):
        sign, rest = (term[0], term[1:]) if term[0] == "!" else ("", term)
        folded = re.fullmatch(r"[\w.-]*(\[[\d,-]+\][\w.-]*)+", rest) and rest.partition("[")[0] not in inventory.groups
        patterns.extend([sign + name for name in nodeset.expand(rest)] if folded else [term])
    inventory.subset(",".join(patterns))
    chosen = frozenset(str(host.name) for host in inventory.get_hosts(NODE_GROUP)) & frozenset(names)
    if not chosen or not patterns:
        raise InputError(f"--limit {pattern!r} matches no host in {NODE_GROUP}")
    return chosen


def _ansible_message(error: BaseException, failures: list[str]) -> str:
    return vault_remedy(error) or "; ".join([_with_place(error), *failures])


def _with_place(error: BaseException) -> str:
    """An error on one line, with its file and line, but not the text there: that may be a password."""
    words = " ".join(str(error).split()).rstrip(".")
    cause: BaseException | None = error
    while cause and not getattr(getattr(cause, "obj", None), "line_num", None):
        cause = cause.__cause__
    origin = getattr(cause, "obj", None)
    return f"{words} ({origin.path}, line {origin.line_num})" if origin else words


def _parse_failures() -> list[str]:
    """Collect why Ansible's parsers refuse a source. It tries each in turn, and only logs what they say."""
    from ansible.utils.display import Display

    failures: list[str] = []

    def note(msg: str | None, exception: BaseException, *_: Any, **__: Any) -> None:
        # The first parser that takes the file's kind is the one that was meant; `auto` only hands over.
        if not failures and "no root 'plugin' key" not in str(exception):
            failures.append(vault_remedy(exception) or _with_place(exception))

    Display().error_as_warning = note
    return failures


def main() -> int:
    source = msgspec.json.decode(sys.stdin.buffer.read(), type=Source)
    # Whatever Ansible or a plugin prints must not mix with the answer.
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)
        failures: list[str] = []
        try:
            failures = _parse_failures()
            answer.write(msgspec.msgpack.encode(read(source), enc_hook=_untagged))
        except InputError as error:
            answer.write(str(error).encode())
            return 2
        except Exception as error:  # noqa: BLE001  (inventory plugins may raise anything)
            answer.write(f"Ansible cannot read the inventory: {_ansible_message(error, failures)}".encode())
            return 2
    return 0


def _untagged(value: object) -> str:
    return "".join(str(value))


if __name__ == "__main__":
    sys.exit(main())
