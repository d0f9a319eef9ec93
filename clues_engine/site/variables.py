"""One host's variables, read through the table of settings."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from clues_engine.model.errors import InputError
from clues_engine.site.settings import DEFAULTS, SETTINGS, Scope
from clues_engine.site.source import vault_remedy


class BadVariable(InputError):
    def __init__(self, host: str, problem: str) -> None:
        super().__init__(f"{host}: {problem}")
        self.problem = problem


class LockedVariable(BadVariable):
    """A vaulted value that cannot be decrypted. The fault is the caller's, not the host's."""


class Variables:
    """Wraps a mapping that renders templates and decrypts as it is read, like Ansible's ``hostvars[name]``."""

    def __init__(self, host: str, variables: Mapping[str, Any]) -> None:
        self.host = host
        self.given = frozenset(name for name in variables if str(name).startswith("clues_"))
        self._variables = variables

    def refuse_unknown(self) -> None:
        for name in sorted(self.given - SETTINGS.keys()):
            nearest = get_close_matches(name, SETTINGS, n=1, cutoff=0)[0]
            raise BadVariable(self.host, f"{name} is not a setting; did you mean {nearest}?")

    def raw(self, name: str) -> Any:
        if name not in self._variables:
            return None
        try:
            return self._variables[name]
        except Exception as error:  # noqa: BLE001  (templates and lookups may raise anything)
            if remedy := vault_remedy(error):
                raise LockedVariable(self.host, f"{name}: {remedy}") from None
            raise BadVariable(self.host, f"{name} cannot be worked out: {_cause(error, name)}") from None

    def explicit(self, name: str) -> Any:
        """The parsed value, or None where the inventory has none. An empty value counts as none."""
        value = self.raw(name) if name in self.given else None
        if value is None or value == "":
            return None
        setting = SETTINGS[name]
        try:
            return setting.parse(value)
        except ValueError as error:
            # A URL may hold a password.
            shown = "is not valid" if _is_secret(name) or "@" in str(value) else f"cannot be {_plain(value)}"
            raise BadVariable(self.host, f"{name} {shown}: {error}") from None

    def __getitem__(self, name: str) -> Any:
        value = self.explicit(name)
        return DEFAULTS[name] if value is None else value


def _is_secret(name: str) -> bool:
    return name in SETTINGS and SETTINGS[name].scope is Scope.SECRET


def _plain(value: object) -> str:
    return (repr(str(value)) if isinstance(value, str) else str(value))[:80]


def _cause(error: Exception, name: str) -> str:
    message = " ".join(str(error).split())
    if _is_secret(name) and not re.fullmatch(r"'\w+' is undefined", message):
        # Jinja's complaint may quote the password.
        return "its template fails; mark a literal value that holds {{ or {% as !unsafe"
    return message
