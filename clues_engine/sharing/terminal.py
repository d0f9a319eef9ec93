"""The caller's standard streams, and how the command's are to resemble them."""

import fcntl
import os
import stat
import termios
import tty
from contextlib import suppress
from pathlib import Path
from typing import Any

from clues_engine.sharing.remote import wire

_OFLAG, _LFLAG, _KEYS = 1, 3, 6


class Streams:
    """Descriptors, or None for nothing. The command has a terminal for each that is one, or for all if ``forced``."""

    def __init__(self, stdin: int | None, stdout: int | None, stderr: int | None, *, forced: bool = False) -> None:
        self.descriptors = (usable(stdin), usable(stdout), usable(stderr))
        terminals = [each if each is not None and os.isatty(each) else None for each in self.descriptors]
        self._terminal = next((each for each in terminals if each is not None), None)
        self.kinds = [
            "terminal" if forced or terminal is not None else "null" if each is None else "pipe"
            for each, terminal in zip(self.descriptors, terminals, strict=True)
        ]
        if self.kinds[1:] == ["pipe", "pipe"] and stdout is not None and stderr is not None:
            # One pipe keeps the two in order.
            self.kinds[2] = "stdout" if os.path.sameopenfile(stdout, stderr) else "pipe"
        # In a pipeline, a pager may want the keyboard too.
        self._takes_keyboard = terminals[0] is not None and self.kinds[1] == "terminal"
        self._shows_raw = self._takes_keyboard and terminals[1] is not None
        self._modes: list[Any] | None = None  # while the terminal is raw

    def target(self, kind: int) -> int | None:
        """Where output of this kind goes."""
        if kind != wire.TERMINAL:
            return self.descriptors[kind]
        return next((self.descriptors[each] for each in (1, 2) if self.kinds[each] == "terminal"), None)

    def modes(self) -> list[Any] | None:
        """For the command's terminal. Whatever ours still does, such as echoing, that one must not do again."""
        if self._terminal is None:
            return None
        modes = termios.tcgetattr(self._terminal)
        modes[_KEYS] = [key if isinstance(key, int) else key[0] for key in modes[_KEYS]]
        if not self._takes_keyboard:
            modes[_LFLAG] &= ~termios.ECHO
        if not self._shows_raw:
            modes[_OFLAG] &= ~termios.OPOST
        return modes

    def size(self) -> bytes:
        with suppress(OSError):
            if self._terminal is not None:
                return fcntl.ioctl(self._terminal, termios.TIOCGWINSZ, bytes(8))
        return b""

    def may_read(self) -> bool:
        """A job in the background that read its terminal would be stopped."""
        try:
            return self.descriptors[0] is not None and os.tcgetpgrp(self.descriptors[0]) == os.getpgrp()
        except OSError:
            return True

    def take(self) -> None:
        """Pass every key on as it is."""
        if self._takes_keyboard and self._terminal is not None and not self._modes and self.may_read():
            with suppress(termios.error):
                self._modes = termios.tcgetattr(self._terminal)
                tty.setraw(self._terminal, termios.TCSADRAIN)

    def give_back(self) -> None:
        if self._modes and self._terminal is not None:
            with suppress(termios.error):
                termios.tcsetattr(self._terminal, termios.TCSADRAIN, self._modes)
            self._modes = None


def usable(descriptor: int | None) -> int | None:
    """None for one that is closed, or leads nowhere."""
    if descriptor is None:
        return None
    try:
        status = os.fstat(descriptor)
    except OSError:
        return None
    return None if stat.S_ISCHR(status.st_mode) and status.st_rdev == Path(os.devnull).stat().st_rdev else descriptor
