"""The life of one supervised command: start or continue it, save it when asked or due, and record its end."""

from __future__ import annotations

import queue
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from . import image_format, registry, terms
from .caller import Caller, Errands
from .channel import Channel, Message
from .config import MB, Config
from .criu import Criu
from .errors import CheckpointError, StoreError
from .keeper import Command, Keeper
from .relay import TOGETHER_S, Relay
from .sandbox import Sandbox
from .spool import Spool

_TICK_S = 5
_ANSWER_S = 5
# To start again would throw away all the work in an image that is only out of reach.
_OUTAGE_S = 600


class _GivenUpError(CheckpointError):
    """Nobody wants this checkpoint any more."""


class Supervisor:
    def __init__(
        self,
        config: Config,
        caller: Caller,
        command: Command,
        client: Channel,
        folder: Path,
        sandbox: Sandbox,
        spools: list[Spool],
        record: registry.Record,
    ) -> None:
        self._sandbox, self._spools, self._record = sandbox, spools, record
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._orders: queue.SimpleQueue[tuple[str, Channel]] = queue.SimpleQueue()
        self._relay = Relay(sandbox, self._wake)
        self._errands = Errands(client, self._check_job)
        criu = Criu(config.criu, sandbox, caller, self._check_job)
        self._keeper = Keeper(config, command, folder, sandbox, criu, self._errands, spools)
        self._abandoned = self._held = False
        self._saves_waiting = threading.Semaphore(0)
        self._files_mb: float | None = None
        self._saved_cpu_s = self._saved_mb = 0.0
        self._warned: set[str] = set()
        self._listener = registry.enrol(record)

    def run(self, attempt: registry.Attempt, requeued: bool, every_s: float | None) -> int:
        """The command's exit code, or minus its signal."""
        self._sandbox.listen(self._wake)
        self._errands.listen(self._hear_user)
        threading.Thread(target=self._take_orders, daemon=True).start()
        header = self._continue(attempt) if requeued else None
        if header and header.kind == "finished":
            return int(header.details["code"])
        if self._ending:
            return -signal.SIGTERM
        if not header:
            self._sandbox.start()
        for spool in self._spools:
            spool.start()
        code = self._watch(every_s or float("inf"))
        self._listener.shutdown(socket.SHUT_RDWR)
        registry.withdraw(self._record.id)
        while not self._orders.empty():
            self._orders.get()[1].close()
        self._record_end(code)
        return code

    def _continue(self, attempt: registry.Attempt) -> image_format.Header | None:
        try:
            header = self._bring_back(attempt)
        except (CheckpointError, OSError) as error:
            if not self._ending:
                self._errands.warn(f"{error}; starting from the beginning")
            return None
        if header and header.kind != "finished":
            attempt.note_continued()
            self._saved_cpu_s = header.cpu_s
        # The commands after the one that was saved have never run, and lose nothing.
        if not header and not attempt.has_continued:
            self._errands.warn("the requeued job has no image of this command; starting from the beginning")
        return header

    def _bring_back(self, attempt: registry.Attempt) -> image_format.Header | None:
        while True:
            try:
                with self._keeper.scratch():
                    return self._keeper.bring_back(self._check_job)
            except StoreError as error:
                if (waited_s := attempt.note_outage()) >= _OUTAGE_S:
                    raise
                self._warn_once("outage", f"{error}; trying again for up to {_OUTAGE_S // 60} minutes")
            with suppress(queue.Empty):
                self._wakeups.get(timeout=1 + waited_s / 10)

    def _watch(self, every_s: float) -> int:
        due = time.monotonic() + every_s
        while not (self._abandoned or (self._held and self._ending)):
            if self._sandbox.code is not None and not self._keeper.between_runs:
                if self._ending or not self._keeper.note_late_exit():
                    return self._sandbox.code
                self._let_go()
            self._publish()
            if not self._orders.empty():
                self._obey(*self._orders.get())
            elif time.monotonic() >= due:
                if not (self._held or self._ending):
                    self._save_periodically()
                due = time.monotonic() + every_s
            else:
                with suppress(queue.Empty):
                    self._wakeups.get(timeout=min(_TICK_S, max(0, due - time.monotonic())))
        # A held command gets no time to tidy away the files that its image needs.
        return -signal.SIGTERM

    def _obey(self, order: str, channel: Channel) -> None:
        with closing(channel):
            if order == "save":
                self._saves_waiting.acquire()
                if not channel.has_news():
                    self._save_and_hold(channel)
            elif order == "resume" and self._held:
                self._let_go()

    def _save_and_hold(self, channel: Channel) -> None:
        def check() -> None:
            if channel.has_news():
                raise _GivenUpError("cancelled")

        def progress(sent_mb: float, total_mb: float) -> None:
            if time.monotonic() >= next_news[0]:
                next_news[0] = time.monotonic() + 0.1
                channel.send({"sent_mb": sent_mb, "total_mb": total_mb})

        next_news, before_cpu_s, was_held = [0.0], self._saved_cpu_s, self._held
        try:
            if not was_held:
                self._save(check, progress, hold=True)
            cpu_s = round(self._saved_cpu_s - before_cpu_s, 2)
            channel.send({"ok": True, "size_mb": self._saved_mb, "cpu_s": cpu_s, "message": "saved"})
            # Only a caller who has heard of the success will requeue or resume the job.
            with suppress(TimeoutError):
                self._held = bool(channel.receive(_ANSWER_S)) or was_held
        except (CheckpointError, OSError) as error:
            cause = f"the {'job' if self._ending else 'command'} ended" if self._has_ended() else str(error)
            channel.send({"ok": False, "size_mb": 0, "cpu_s": 0, "message": cause})
        if not self._held:
            self._let_go()

    def _save_periodically(self) -> None:
        def check() -> None:
            if self._saves_waiting.acquire(blocking=False):
                self._saves_waiting.release()
                raise _GivenUpError("a final checkpoint is wanted")
            if terms.is_releasing():
                raise _GivenUpError("the link is the release's to share out")

        try:
            self._save(check, lambda *_: None, hold=False)
        except _GivenUpError:
            pass
        except (CheckpointError, OSError) as error:
            if not self._has_ended():
                self._warn_once("periodic", f"a periodic checkpoint failed: {error}")

    def _save(self, wanted: Callable[[], None], progress: Callable[[float, float], None], *, hold: bool) -> None:
        def check() -> None:
            self._check_job()
            if self._sandbox.code is not None and not self._keeper.between_runs:
                raise CheckpointError("the job ended")
            wanted()

        check()
        with self._keeper.scratch():
            try:
                capture = self._keeper.capture()
            finally:
                if not hold:
                    self._let_go()
            size_mb = image_format.size_of(capture.header) / MB
            progress(0, size_mb)
            self._keeper.commit(capture, check, lambda arrived: progress(arrived / MB, size_mb))
        self._saved_cpu_s, self._saved_mb = capture.header.cpu_s, size_mb
        self._publish()

    def _let_go(self) -> None:
        self._held = self._ending and self._keeper.between_runs
        if not self._held:
            self._keeper.let_go()

    def _record_end(self, code: int) -> None:
        # A program may answer a requeue's SIGTERM with exit code 0, a moment before we get ours.
        time.sleep(TOGETHER_S / 2)
        # A failure may be the doing of a node that vanished, so it neither replaces the last image nor is replayed.
        if code == 0 and not (self._relay.seen or self._abandoned):
            try:
                self._sandbox.clear()
                with self._keeper.scratch():
                    self._keeper.commit(self._keeper.finished(code), self._check_job)
            except (CheckpointError, OSError) as error:
                if not self._ending:
                    self._warn_once("end", f"a requeue would repeat this command: {error}")

    def _has_ended(self) -> bool:
        time.sleep(0.02)  # the news may be on its way
        return self._ending or (self._sandbox.code is not None and not self._keeper.between_runs)

    @property
    def _ending(self) -> bool:
        return self._abandoned or self._relay.terminated

    def _check_job(self) -> None:
        if self._ending:
            raise CheckpointError("the job ended")

    def _warn_once(self, topic: str, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._errands.warn(text)

    def _publish(self) -> None:
        record = self._record._replace(
            saved_cpu_s=self._saved_cpu_s - self._keeper.earlier_cpu_s,
            files_mb=self._files_mb,
            held=self._held,
            output_mb=sum(spool.size for spool in self._spools) / MB,
        )
        if record != self._record:
            with suppress(OSError):
                registry.publish(record)
                self._record = record

    def _wake(self) -> None:
        self._wakeups.put(None)

    def _hear_user(self, message: Message | None) -> None:
        if message is None:
            self._abandoned = True
        elif "signal" in message:
            self._relay.from_user(message["signal"])
        elif isinstance(size_mb := message.get("files_mb"), float) and 0 <= size_mb < 1e9:
            self._files_mb = size_mb
        self._wake()

    def _take_orders(self) -> None:
        with suppress(OSError):
            while True:
                channel = Channel(self._listener.accept()[0])
                channel.link.settimeout(_ANSWER_S)
                with suppress(TimeoutError):
                    order = (channel.receive(_ANSWER_S) or {}).get("do", "")
                    if order == "save":
                        self._saves_waiting.release()
                    self._orders.put((order, channel))
                    self._wake()
