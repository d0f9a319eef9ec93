"""LSF's command lines, as ours."""

from collections.abc import Callable, Iterator, Sequence
from getopt import GetoptError, getopt

from clues_engine.model.errors import InputError
from clues_engine.sharing.making.arguments import options_in, takes_value

_UNSUPPORTED_BY_MAKE = {
    "-x": "a recipe is never run twice",
    "-T": "use make's --output-sync",
    "-y": "it prints no summary",
    "-u": "it writes no chart data",
    "-G": "use make's --debug",
}


def translated(name: str, words: Sequence[str]) -> list[str]:
    """The name of our command, and its arguments."""
    try:
        return _TRANSLATORS[name](list(words))
    except GetoptError as error:
        raise InputError(f"{name}: {error}; see {name} -h") from None


def _flat(flags: list[tuple[str, str]], with_value: str) -> Iterator[str]:
    for flag, value in flags:
        yield from (flag, value) if flag[1] in with_value else (flag,)


def _run(words: list[str]) -> list[str]:
    flags, command = getopt(words, "hlPSvm:R:")
    return ["run", *_flat([(flag.replace("S", "P"), value) for flag, value in flags], "mR"), "--", *command]


def _group_run(words: list[str]) -> list[str]:
    flags, command = getopt(words, "hpvf:m:n:R:")
    given = {flag for flag, _ in flags}
    if not given & {"-f", "-m", "-n", "-h"}:
        raise InputError("lsgrun: name the hosts with -m or -f, or say how many with -n")
    return ["run", *_flat(flags, "fmnR"), *([] if "-n" in given else ["--each"]), "--", *command]


def _shell(words: list[str]) -> list[str]:
    flags, scripts = getopt(words, "hfLc:")
    if scripts:
        raise InputError(f"lstcsh: this one is bash, and cannot run {scripts[0]} as tcsh would")
    ours = [("--norc" if flag == "-f" else flag, value) for flag, value in flags if flag != "-L"]
    return ["shell", *_flat(ours, "c")]


def _make(arguments: list[str]) -> list[str]:
    ours, makes, words, cores, each_core = list[str](), list[str](), iter(arguments), 0, 1
    for word in words:
        flag = word[:2]
        if flag in ("-R", "-m", "-a", "-c"):
            if (value := word[2:] or next(words, None)) is None:
                raise InputError(f"lsmake: option {flag} requires an argument")
            if flag == "-c":
                each_core = _count(value)
            elif flag == "-m":
                hosts = _cores_of(value)
                ours, cores = [*ours, flag, " ".join(hosts)], cores + sum(hosts.values())
            else:
                ours += [flag, value]
        elif flag in _UNSUPPORTED_BY_MAKE:
            raise InputError(f"lsmake: {flag} is not supported: {_UNSUPPORTED_BY_MAKE[flag]}")
        elif word in ("-V", "-h"):
            ours.append("--verbose" if word == "-V" else word)
        elif flag == "-j" and (word[2:].isdecimal() or word == flag):
            cores = _count(word[2:] or next(words, ""))
        elif word not in ("-E", "--no-block-shell-mode"):
            makes += [word, *([next(words, "")] if takes_value(word) else [])]
    has_jobs = any(each.startswith("--jobs") for each in options_in(makes))
    jobs = [f"-j{max(1, cores) * each_core}"] if (cores or each_core > 1) and not has_jobs else []
    return ["make", *ours, "--", *jobs, *makes]


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 7 and int(text)):
        raise InputError(f"lsmake: {text!r} is no count of cores or tasks; write a whole number from 1")
    return int(text)


def _cores_of(text: str) -> dict[str, int]:
    """Each host may be followed by a number."""
    cores, last = dict[str, int](), None
    for word in text.split():
        if last and word.isdecimal():
            cores[last], last = _count(word), None
        else:
            cores[last := word] = 1
    return cores


_TRANSLATORS: dict[str, Callable[[list[str]], list[str]]] = {
    "lshosts": lambda words: ["hosts", *words],
    "lsload": lambda words: ["load", *words],
    "lsrun": _run,
    "lsgrun": _group_run,
    "lsmake": _make,
    "lstcsh": _shell,
}
NAMES = tuple(_TRANSLATORS)
