"""The original's command lines, as lists of words with their passwords taken out."""

import re
import shlex
from typing import NamedTuple

from clues_engine.model.errors import InputError
from clues_engine.site.draft import Template
from clues_engine.site.original.config import Config, Note

ADDRESS, HOST = "\0a", "\0h"
ADDRESS_VARIABLE, NODE_NAME = "power_address", "clues_node_name | default(inventory_hostname)"

_WORD = r"""(?P<secret>"[^"]*"|'[^']*'|(?:\\.|[^\s'"])+)"""
_NAME = r"(?i:[\w-]*(?:pass|secret|token|pwd|apikey|api[_-]key|community)[\w-]*|pw)"
_PASSWORDS = (
    # A port or a path after -p is no password, unless the program is known to take one there.
    rf"(?:ipmitool\b[^;|&]*?\s-P|(?:sshpass|ipmipower|racadm|fence_\w+)\b[^;|&]*?\s-p)\s*{_WORD}",
    rf"ipmitool\b[^;|&]*?\s-k\s*{_WORD}",
    rf"ipmitool\b[^;|&]*?\s-y\s*{_WORD}",
    *(rf"snmp\w+\b[^;|&]*?\s-{option}\s*{_WORD}" for option in "cAX"),
    rf"\becho\s+{_WORD}\s*\|\s*sudo\s+-S",
    rf"""[?&]{_NAME}=(?P<secret>[^\s'"&]+)""",
    rf"""["']{_NAME}\\?["']\s*:\s*\\?["'](?P<secret>[^'"\\]+)""",
    r"""\s(?:-u|--user)[=\s]*(['"])[^\s:/@'"]+:(?P<secret>.+?)\1""",
    r"""\bcurl\b[^;|&]*?\s(?:-u|--user)[=\s]*[^\s:/@'"]+:(?P<secret>\d+)(?!\S)""",
    rf"\s-[pP]\s*(?![/\s]|\d{{1,5}}\b){_WORD}",
    rf"(?:--?{_NAME}[=\s]|\b{_NAME}=)\s*(?!/){_WORD}",
    r"(?:://|\s(?:-u|--user)[=\s]*['\"]?)[^\s:/@]+:(?P<secret>[^\s'\"]+(?=@)|(?!\d+\b)[^\s'\"]+)",
    r"(?i:bearer|basic|token:)\s+(?P<secret>[^\s'\"]+)",
)
# The shell fetches such a password, so the line does not hold it.
FETCHED = re.compile(r"""(?<![\w'\\$])"?(?:`|\$[({]|\$[A-Z_]+"?(?!\S))""")
_NEEDS_A_SHELL = re.compile(r"[|&;<>`$*\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"`$]*\"""")


class Secret(NamedTuple):
    value: str
    source: str


class Commands:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.secrets: dict[str, Secret] = {}  # by the variable that is to hold each

    def line(self, section: str, key: str) -> str:
        """With the placeholders in one spelling. On Python 3 every percent sign was doubled, a password's too."""
        line = self._config.take(section, key)
        line = line.replace("%%", "%") if re.search("%%%%[ah]", line) else line
        return re.sub(r"%{2,3}([ah])", "\0\\1", line)

    def hidden(self, value: str, source: str, name: str = "vault_power_password") -> str:
        """The variable that stands for a password."""
        while self.secrets.setdefault(name, Secret(value, source)).value != value:
            name += "_next"
        return name

    def kept(self, line: str, source: str, *, has_shell: bool) -> list[str]:
        """A command that is run as it was."""
        marks = {ADDRESS: ADDRESS_VARIABLE, HOST: NODE_NAME}
        line = self._without_passwords(line, source, marks)
        in_shell = has_shell and _NEEDS_A_SHELL.search(_QUOTED.sub("", line))
        parts = ["/bin/sh", "-c", line] if in_shell else words(line, source)
        return [_template(part, marks, " | quote" if in_shell else "") for part in parts]

    def _without_passwords(self, line: str, source: str, marks: dict[str, str]) -> str:
        for pattern in _PASSWORDS:
            for found in reversed(list(re.finditer(pattern, line))):
                text = found["secret"]
                value = text[1:-1] if text[0] in "'\"" else re.sub(r"\\(.)", r"\1", text)
                if value and "\0" not in value and not FETCHED.match(line, found.start("secret")):
                    mark = f"\0{chr(ord('A') + len(marks))}"
                    marks[mark] = self.hidden(value, source)
                    line = line[: found.start("secret")] + mark + line[found.end("secret") :]
        if len(marks) > 2:
            advice = "other users can see its password while it runs; pass it in the environment or a file instead"
            self._config.notes.append(Note(source, advice))
        return line


def words(line: str, source: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        raise InputError(f"{source}: a quote is never closed; the original cut every value at its first #") from None


def with_host(word: str) -> str:
    return _template(word, {HOST: NODE_NAME}, "")


def _template(word: str, marks: dict[str, str], filters: str) -> str:
    pieces = re.split("(\0.)", word)
    if len(pieces) == 1:
        return word
    return Template.of(*(Template(f"{{{{ {marks[each]}{filters} }}}}") if each in marks else each for each in pieces))


def behind_ssh(parts: list[str]) -> tuple[str, list[str]] | None:
    """The login and the command of `ssh [options] login command`."""
    if not parts or parts[0].rpartition("/")[2] != "ssh":
        return None
    rest, user = parts[1:], ""
    while rest and rest[0].startswith("-"):
        takes_value = len(rest[0]) == 2 and rest[0][1] in "BbcDEeFIiJLlmOoPpRSWw"
        user = f"{rest[1]}@" if rest[0] == "-l" and rest[1:] else user
        rest = rest[1 + takes_value :]
    return (user + rest[0], " ".join(rest[1:]).split()) if rest[1:] else None
