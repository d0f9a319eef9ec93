"""The options of `clues checkpoint run`."""

from __future__ import annotations

import argparse
import re
import signal

_UNITS_S = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def duration(text: str) -> float:
    if not re.fullmatch(r"(\d+(\.\d+)?[smhd])+|\d+(\.\d+)?", text):
        raise ValueError(text)
    return sum(float(number) * _UNITS_S[unit] for number, unit in re.findall(r"([\d.]+)([smhd]?)", text))


def signal_name(text: str) -> int:
    number = int(text) if text.isdecimal() else getattr(signal.Signals, "SIG" + text.upper().removeprefix("SIG"), 0)
    if number not in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        raise ValueError(text)
    return int(number)


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="clues checkpoint run",
        usage="%(prog)s [OPTIONS] -- COMMAND...",
        description="Run a command in a Slurm job so that it can be saved, and continues when the job is requeued.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--every", type=duration, metavar="TIME", help="also save this often, such as 30m; 0 for never")
    add("--name", help="know the command by this name, not by its arguments and directory")
    own = parser.add_argument_group("an application's own checkpoints, in place of CRIU's")
    trigger = own.add_mutually_exclusive_group().add_argument
    trigger("--signal", type=signal_name, help="the signal that asks for one, such as USR1")
    trigger("--command", metavar="SHELL", help="a shell command that asks for one; $CLUES_PID is the application")
    add = own.add_argument
    add("--marker", metavar="FILE", help="the file that appears when one is complete")
    add("--file", action="append", default=[], metavar="PATH", help="a file, folder or pattern to keep; repeatable")
    add("--exits", action="store_true", help="the application ends after each one")
    add("--timeout", type=duration, default=600, metavar="TIME", help="how long one may take (default 10m)")
    parser.add_argument("argv", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.argv[:1] == ["--"]:
        del options.argv[0]
    options.kind = "application" if options.signal or options.command else "criu"
    if not options.argv:
        parser.error("name a command after --")
    if not options.timeout:
        parser.error("--timeout must be longer than zero")
    if options.signal and not options.marker:
        parser.error("--signal needs --marker, to tell when the checkpoint is complete")
    if options.kind == "criu" and (options.marker or options.file or options.exits):
        parser.error("--marker, --file and --exits need --signal or --command")
    return options
