"""The shell script that a manager is given. No word of the user's can start a line of it, or pass for a directive."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from clues_engine.sharing.batch.order import Order, OutputPath
from clues_engine.sharing.session import own_umask

# $1 holds a newline, so that no other line needs one.
_HEAD = b"#!/bin/sh\n# A job of `clues submit`. Its options are on the manager's command line.\nset -- '\n'"
_NAME = re.compile(rb"[A-Za-z_]\w*")
# A shell sets these itself, or refuses to.
_SHELLS_OWN = re.compile(
    rb"_|IFS|PS[1-4]|OPT(IND|ERR)|(OLD)?PWD|SHLVL|LINENO|S?RANDOM|SECONDS|(PP|E?U)ID|GROUPS|SHELLOPTS|BASH\w*"
)
# They tell a job what it was given, so the manager's values win.
_OF_THE_HOST = re.compile(
    rb"TMP(DIR)?|HOSTNAME|KRB5CCNAME|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK"
)


class Dialect(NamedTuple):
    id_variable: str  # an expansion that gives the job's number
    own_variables: str  # a pattern for those that describe a job, and so must not come from the one that submits
    carries_environment: bool = False  # exactly
    redirects: bool = False  # the manager opens the output files
    before: str = ""
    after: str = ""  # with none, the command takes the shell's place


def written(order: Order, dialect: Dialect, *, with_environment: bool = True) -> bytes:
    command = order.command
    lines = [_HEAD, b"umask %03o" % own_umask()]
    if not dialect.redirects:
        errors = b">>" + _path(order.error, dialect) if order.error else b">&1"
        lines.append(b"exec >>%s 2%s" % (_path(order.output, dialect), errors))
    lines += [os.fsencode(dialect.before), b"cd %s || exit 126" % _quoted(command.directory)]
    own, awkward = re.compile(dialect.own_variables.encode()), []
    for name, value in command.environment.items() if with_environment else ():
        if own.fullmatch(name):
            continue
        # Only these few go through an argument list, where others could see them.
        if not _NAME.fullmatch(name) or _SHELLS_OWN.fullmatch(name):
            awkward.append(name + b"=" + value)
        elif not dialect.carries_environment:
            unless = b'[ -n "${%s+set}" ] || ' % name if _OF_THE_HOST.fullmatch(name) else b""
            lines.append(b"%sexport %s=%s" % (unless, name, _quoted(value)))
    if not with_environment:
        lines.append(b"# Your environment is set here.")
    # env would take such a command for a variable or an option.
    through = [b"nice", b"-n", b"0", b"--"] if b"=" in command.argv[0] or command.argv[0] == b"-" else []
    run = b"/usr/bin/env -u OLDPWD -- " + _words([*awkward, *through, *command.argv])
    lines += [run, os.fsencode(dialect.after)] if dialect.after else [b"exec " + run]
    return b"\n".join(filter(None, lines)) + b"\n"


def _quoted(word: bytes) -> bytes:
    return b"'%s'" % word.replace(b"'", b"'\\''").replace(b"#", b"#''").replace(b"\n", b"'\"$1\"'")


def _words(words: Iterable[bytes]) -> bytes:
    return b" ".join(map(_quoted, words))


def _path(path: OutputPath, dialect: Dialect) -> bytes:
    return f'"{dialect.id_variable}"'.encode().join(_quoted(os.fsencode(piece)) for piece in path)
