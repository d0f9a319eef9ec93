"""What make starts in place of its shell, for each line of a recipe.

This file is copied into the build's folder and run as a script. Until a line needs a host, it imports none of CLUES.
"""

# It has to start fast, which pathlib would spoil.
# ruff: noqa: PTH100, PTH123
import json
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Iterator

HERE = ""  # in place of a host's name
_HARMLESS = {"", ":", "[", "cd", "echo", "exit", "false", "printf", "pwd", "test", "true"}
_CHEAP = {"chmod", "ln", "mkdir", "mv", "rm", "rmdir", "touch"}
_CMAKE_MESSAGE = r"\S*cmake -E (?:cmake_echo_color|cmake_progress_\w+|echo)\b"
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_JOBSERVER = r" ?(?<!\S)(?:--jobserver-(?:auth|fds)=(\S+)|-j\d*(?!\S))"
_RECENT_BYTES = 1 << 20


class Line:
    """One line of a recipe, as make would have run it without us."""

    def __init__(self, folder: str, argv: list[str], environment: dict[str, str]) -> None:
        self.folder, prefix = folder, f"{folder}/as/"
        # A recipe that says $(SHELL) means the real one.
        self.argv = [word.replace(prefix, "") for word in argv]
        self.environment = {name: value.replace(prefix, "") for name, value in environment.items()}
        self.target = self.environment.pop("CLUES_MAKE_TARGET", "")
        self._needs = self.environment.pop("CLUES_MAKE_NEEDS", "")
        self._make = self.environment.pop("CLUES_MAKE_PROGRAM", "")
        self._recipe = [os.getppid(), os.path.abspath(self.target)]
        with open(f"{folder}/lag", encoding="ascii") as file:
            self._lag_s = float(file.read())

    def calls_make(self) -> bool:
        """Make leaves its jobserver open only to the lines that it takes for recursive."""
        for ends in re.findall(_JOBSERVER, self.environment.get("MAKEFLAGS", "")):
            if re.fullmatch(r"\d+,\d+", ends) and all(_is_pipe(int(each)) for each in ends.split(",")):
                return True
        names = "|".join(map(re.escape, filter(None, ("make", "gmake", self._make))))
        return bool(re.search(rf"""(?:^|[\s;&|(`"'])(?:\S*/)?(?:{names})(?:$|[\s;&|)`"'])""", self.argv[-1]))

    def remote_environment(self) -> dict[str, str]:
        """Neither our folder nor the jobserver is to be found on another host."""
        variables = dict(self.environment)
        if theirs := variables.pop("MAKEFILES", "").replace(f"{self.folder}/hook.mk", "").strip():
            variables["MAKEFILES"] = theirs
        for name in variables.keys() & {"MAKEFLAGS", "MFLAGS"}:
            flags, dashes, definitions = variables[name].partition(" -- ")
            variables[name] = re.sub(_JOBSERVER, "", flags) + dashes + definitions
        return variables

    def _host_file(self) -> str:
        import hashlib

        return f"{self.folder}/hosts/{hashlib.sha256(ascii(self._recipe).encode()).hexdigest()}"

    def earlier_host(self) -> str | None:
        """Where this recipe's earlier lines ran."""
        try:
            with open(self._host_file(), encoding="utf-8") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def record(self, host: str) -> None:
        if host != HERE:
            with open(self._host_file(), "w", encoding="utf-8") as file:
                file.write(host)
        with open(f"{self.folder}/made", "ab", buffering=0) as log:
            log.write(json.dumps([time.monotonic(), host, self._recipe[1]]).encode() + b"\n")

    def _recent(self) -> Iterator[tuple[float, str, str]]:
        with open(f"{self.folder}/made", "rb") as log:
            start = log.seek(max(0, log.seek(0, os.SEEK_END) - _RECENT_BYTES))
            entries = log.read().split(b"\n")[bool(start) : -1]
        for at, host, path in map(json.loads, reversed(entries)):
            if (left_s := at + self._lag_s - time.monotonic()) <= 0:
                return
            yield left_s, host, path

    def lag_s(self, host: str | None) -> float:
        """How long until ``host`` can be trusted to see what was made for this line elsewhere."""
        paths = {self._recipe[1], *map(os.path.abspath, self._needs.split())}
        for left_s, maker, path in self._recent():
            # Make does not quote the spaces in a name.
            is_named = any(f" {each} " in f" {self._needs} " for each in (path, os.path.relpath(path)))
            if maker != host and (self._needs == "*" or path in paths or is_named):
                return left_s
        return 0


def _is_pipe(descriptor: int) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def cost_of(text: str) -> str:
    """`nothing` if it changes no file, `little` if it only moves files about, or else `work`."""
    if "`" in text or "$(" in text:
        return "work"
    if plain := re.fullmatch(r"\s*(mkdir -p|rm -f)((?: +[\w./+][\w./+-]*)+)\s*", text):
        paths = plain[2].split()
        if all(map(os.path.isdir, paths)) if plain[1] == "mkdir -p" else not any(map(os.path.lexists, paths)):
            return "nothing"
    bare = re.sub(_QUOTED, "_", re.sub(_CMAKE_MESSAGE, "echo", text.replace("\\\n", "")), flags=re.DOTALL)
    bare = re.sub(r">&\d|> */dev/null", "", bare)
    names = {(part.split() or [""])[0] for part in re.split(r"[;&|\n]", bare)}
    if "(" in bare or not names <= _HARMLESS | _CHEAP:
        return "work"
    return "nothing" if names <= _HARMLESS and ">" not in bare else "little"


def given_environment() -> dict[str, str]:
    """Python adds to its own, where the locale is C."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [os.fsdecode(each).partition("=") for each in file.read().split(b"\0")]
    except OSError:
        return dict(os.environ)
    found: dict[str, str] = {}
    for name, equals, value in entries:
        if name and equals:
            found.setdefault(name, value)  # of two, getenv finds the first
    return found


def main() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    link, folder, *arguments = sys.argv
    line = Line(folder, [link, *arguments], given_environment())
    # With no target, it is a $(shell) call.
    if line.target:
        cost = cost_of(line.argv[-1])
        is_cheap = cost == "nothing" or (cost == "little" and not line.earlier_host())
        if not is_cheap and not line.calls_make():
            from clues_engine.sharing.making.recipe import place

            place(line)
        if not re.fullmatch(r"\s*(?:echo|printf) [^;&|<>*?\n]*", line.argv[-1]) or cost == "work":
            time.sleep(line.lag_s(HERE))
        if cost == "little":
            line.record(HERE)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(line.argv[0], line.argv, line.environment)
    except OSError as error:
        sys.stderr.write(f"make: {line.argv[0]}: {error.strerror}\n")
        sys.exit(127)


if __name__ == "__main__":
    main()
