"""Driving a program through a terminal, as a person would."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    """`start` is like Popen, and is given `argv` and the options."""

    def __init__(self, argv, start=subprocess.Popen, **options):
        self._outer, inner = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        self.process = start(argv, start_new_session=True, preexec_fn=_take_terminal, **streams, **options)
        os.close(inner)
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._outer)
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def type(self, text):
        os.write(self._outer, text.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self._outer, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, text, timeout=60):
        """Returns what was shown before it."""
        deadline = time.monotonic() + timeout
        while text not in self._unread:
            is_ready = select.select([self._outer], [], [], max(0, deadline - time.monotonic()))[0]
            assert is_ready, f"waited for {text!r}, and saw {self._unread!r}"
            try:
                self._unread += os.read(self._outer, 4096).decode(errors="replace")
            except OSError:
                raise AssertionError(f"it ended without {text!r}, after {self._unread!r}") from None
        before, _, self._unread = self._unread.partition(text)
        return before

    def wait_until_raw(self, timeout=60):
        """Until a program, other than a shell's line editor, takes every key."""
        deadline = time.monotonic() + timeout
        while termios.tcgetattr(self._outer)[3] & termios.ISIG:
            assert time.monotonic() < deadline, "the terminal never became raw"
            time.sleep(0.02)
