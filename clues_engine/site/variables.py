"""One host's variables, read through the table of settings."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from clues_engine.model.errors import InputError
from clues_engine.site.rendering import as_written, unrendered, variables_of
from clues_engine.site.setting import Scope
from clues_engine.site.settings import DEFAULTS, SETTINGS
from clues_engine.site.source import vault_remedy

# Their defaults let us act, so a value that came out empty must not fall back to them.
_NEVER_EMPTY = {"clues_dry_run": "true or false", "clues_lrms": "a manager such as slurm, or none in lower case"}
_STATE_URL = "clues_state_url"  # It may hold a password.
_PREFIXES = ("clues", "clue", "cluse", "cules", "clus", "cluess")


class BadVariable(InputError):
    def __init__(self, host: str, problem: str) -> None:
        super().__init__(f"{host}: {problem}")
        self.problem = problem


class LockedVariable(BadVariable):
    """The host cannot be acted on now, as when the vault is locked. The fault is the caller's, not the host's."""


class UndefinedVariable(BadVariable):
    """A template that names something which this host does not have."""


class Variables:
    """Wraps a mapping that renders templates and decrypts as it is read, like Ansible's ``hostvars[name]``."""

    def __init__(self, host: str, variables: Mapping[str, Any]) -> None:
        self.host = host
        self._variables, self._written = variables, unrendered(variables)
        self._ours = frozenset(name for name in self._written if isinstance(name, str) and _is_meant_for_us(name))
        self.given = frozenset(name for name in self._ours if name in _NEVER_EMPTY or not _empty(self._written[name]))

    @classmethod
    def of(cls, host: str, hostvars: Mapping[str, Mapping[str, Any]]) -> "Variables":
        return cls(host, variables_of(host, hostvars))

    def refuse_unknown(self) -> None:
        for name in sorted(self._ours - SETTINGS.keys()):
            # With a slip in the syntax, a value becomes part of the name.
            word = re.split(r"[^\w-]", name.strip())[0]
            if "\N{NO-BREAK SPACE}" in name:
                raise BadVariable(self.host, f"{word} is written with no-break spaces; replace them with plain ones")
            if word in SETTINGS:
                raise BadVariable(self.host, f"{word} runs into its value; write `name: value`, or in INI `name=value`")
            raise BadVariable(self.host, f"{word} is not a setting; did you mean {_nearest(word)}?")

    def written(self, name: str) -> Any:
        return self._written.get(name)

    def raw(self, name: str) -> Any:
        """Rendered and decrypted, but not parsed."""
        written = self.written(name)
        if written is None or isinstance(written, int | float) or (isinstance(written, str) and "{" not in written):
            return written
        try:
            return self._variables[name]
        except Exception as error:  # noqa: BLE001  (templates and lookups may raise anything)
            kind = type(error).__name__
            if kind == "AnsibleValueOmittedError":
                return None
            if remedy := vault_remedy(error):
                raise LockedVariable(self.host, f"{name}: {remedy}") from None
            if kind == "AnsibleUndefinedVariable":
                raise UndefinedVariable(self.host, f"{name} cannot be worked out: {_cause(error, name)}") from None
            raise BadVariable(self.host, f"{name} cannot be worked out: {_cause(error, name)}") from None

    def is_local(self) -> bool:
        return str(self.raw("ansible_connection")).rpartition(".")[2] == "local"

    def explicit(self, name: str) -> Any:
        """The parsed value, or None where the inventory has none. An empty value counts as none."""
        if name not in self.given:
            return None
        value = as_written(self.raw(name))
        if value is None or value == "":
            if name in _NEVER_EMPTY:
                raise BadVariable(self.host, f"{name} has no value; write {_NEVER_EMPTY[name]}")
            return None
        try:
            return SETTINGS[name].parse(value)
        except ValueError as error:
            raise BadVariable(self.host, refusal(name, value, str(error))) from None

    def __getitem__(self, name: str) -> Any:
        value = self.explicit(name)
        return DEFAULTS[name] if value is None else value


def refusal(name: str, value: object, remedy: str) -> str:
    """Why a value is refused, showing it only where it cannot hold a password."""
    text = str(value)
    if _is_secret(name) or (name == _STATE_URL and not text.startswith(("/", "sqlite:"))):
        return f"{name} is not valid: {remedy}"
    if re.search(r"passw|clues_\w+\s*[:=]", text, re.IGNORECASE):
        return f"{name} runs into another variable; check its quotes and indentation"
    if "@" in text:  # a URL with a login
        return f"{name} is not valid: {remedy.replace(text, '...')}"
    comment = "; in an INI file, a comment needs a line of its own" if re.search(r"\s[#;]", text) else ""
    return f"{name} cannot be {(repr(text) if isinstance(value, str) else text)[:80]}: {remedy}{comment}"


def _empty(written: object) -> bool:
    # Comparing a vaulted value would decrypt it.
    return written is None or (isinstance(written, str) and not written)


@lru_cache(maxsize=4096)
def _is_meant_for_us(name: str) -> bool:
    """Also CLUES_DRY_RUN and clue_dry_run, which would otherwise be ignored without a word."""
    prefix, _, rest = name.strip().lower().replace("-", "_").partition("_")
    return name.startswith("clues_") or (prefix in _PREFIXES and f"clues_{rest}" in SETTINGS)


@lru_cache(maxsize=64)
def _nearest(name: str) -> str:
    rest = name.lower().replace("-", "_").partition("_")[2]
    return "clues_" + get_close_matches(rest, [each.removeprefix("clues_") for each in SETTINGS], n=1, cutoff=0)[0]


def _is_secret(name: str) -> bool:
    return name in SETTINGS and SETTINGS[name].scope is Scope.SECRET


def _cause(error: Exception, name: str) -> str:
    message = " ".join(str(error).split()).rstrip(".")
    if re.fullmatch(r"'\w+' is undefined", message):
        return f"{message}; define it for this host"
    if _is_secret(name) or name == _STATE_URL:
        # Jinja's complaint may quote the password.
        return "its template fails; mark a literal value that holds {{ or {% as !unsafe"
    return f"{message}; mend its template"
