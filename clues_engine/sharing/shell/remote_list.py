"""The commands that the shell places without being asked to: the site's, and the user's own."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from clues_engine.model.errors import InputError
from clues_engine.sharing.user_files import lines_of
from clues_engine.sharing.view import View

_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
_ENTRY = re.compile(r"(?:([+-])\s*)?([^\s/]*)\s*/?\s*(.*)")
_SECTION = re.compile(r"(begin|end)\s+(remote|local)tasks", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)#.*")
# These act on the shell itself, or are its grammar.
_SHELLS_OWN = re.compile(
    "alias|bg|bind|break|builtin|caller|case|cd|command|compgen|complete|compopt|continue|coproc|declare|dirs|disown"
    "|do|done|elif|else|enable|esac|eval|exec|exit|export|fc|fg|fi|for|function|getopts|hash|history|if|in|jobs|kill"
    "|let|local|logout|mapfile|popd|pushd|read|readarray|readonly|return|select|set|shift|shopt|source|suspend|then"
    "|time|trap|type|typeset|ulimit|umask|unalias|unset|until|wait|while|command_not_found_handle|__clues.*"
)


def usual_path(environment: Mapping[str, str]) -> Path:
    given = environment.get("XDG_CONFIG_HOME", "")
    home = Path(given) if given.startswith("/") else Path(environment.get("HOME") or Path.home(), ".config")
    return home / "clues" / "remote-commands"


def commands(view: View, path: Path, tell: Callable[[str], None], *, must_exist: bool) -> dict[str, str]:
    """Each with its requirement. A user cannot mend the site's entries, so a bad one is only passed over."""
    listed = {}
    for name, requirement in view.settings.remote_commands:
        try:
            _check(view, name, requirement)
            listed[name] = requirement
        except InputError as error:
            tell(f"warning: {name} in the site's clues_remote_commands is left out: {error}")
    is_local = False
    for number, whole in enumerate(lines_of(path) if must_exist or os.path.lexists(path) else (), 1):
        line = _COMMENT.sub("", whole).strip()
        if section := _SECTION.fullmatch(line):
            is_local = (section[1].lower(), section[2].lower()) == ("begin", "local")
        elif line and (entry := _ENTRY.fullmatch(line)):
            sign, name, requirement = entry.groups()
            if is_local or sign == "-":
                listed.pop(name, None)
                continue
            if re.fullmatch(r"""(["'])(?:(?!\1).)*\1""", requirement):
                requirement = requirement[1:-1]
            try:
                _check(view, name or line, requirement)
            except InputError as error:
                error.args = (f"{path}, line {number}: {error}",)
                raise
            listed[name] = requirement
    return listed


def _check(view: View, name: str, requirement: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name[:60]!r} is no command's name; write letters, digits and _.+- alone, with no folder")
    if _SHELLS_OWN.fullmatch(name):
        raise InputError(f"{name} is part of the shell, and cannot run on another host")
    if requirement:
        view.ask(requirement)
