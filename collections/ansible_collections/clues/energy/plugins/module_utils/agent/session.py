"""A controller's line to this node while it saves jobs: one JSON object a line, each way."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import config, guard, images, tasks, terms
from .processes import Processes

VERSION = 1

# The controller speaks every few seconds. One that has died or been cut off leaves the release to the guard.
_SILENCE_S = 15
_TICK_S = 0.25

Message = dict[str, Any]


def main(argv: list[str]) -> int:
    first = json.loads(sys.stdin.readline())
    if first["version"] != VERSION:
        message = "its clues-checkpoint is of another release; run the node role, or `clues checkpoint setup`, again"
        print(json.dumps({"event": "error", "message": message}))
        return 1
    if first.get("release"):
        if not _take_turn():
            print(json.dumps({"event": "error", "message": "another release is at work on it"}))
            return 1
        guard.arm(guard.terms_from(first["release"]), only_sooner=True)
    _Session().run()
    return 0


def _take_turn() -> bool:
    """The guard looks at this lock now and then by taking it, so one try is not enough."""
    for _ in range(10):
        if terms.lock("session") is not None:
            return True
        time.sleep(0.1)
    return False


class _Session:
    def __init__(self) -> None:
        self._writing = threading.Lock()
        self._heard_at = time.monotonic()
        self._held: set[str] = set()
        self._over = threading.Event()

    def run(self) -> None:
        offers, lent = [each._asdict() for each in tasks.running()], terms.read()
        self._send(event="offer", tasks=offers, evict_in_s=lent and lent.evict_at() - time.time())
        threading.Thread(target=self._listen, daemon=True).start()
        was_free = False
        while not self._over.wait(_TICK_S) and time.monotonic() - self._heard_at < _SILENCE_S:
            if not was_free and (was_free := not Processes().of_jobs()):
                self._send(event="free", notes=terms.take_notes())
        # A job that was saved and never requeued must not stay frozen.
        for task in list(self._held):
            tasks.resume(task)
        os._exit(0)

    def _send(self, **message: object) -> None:
        with self._writing:
            try:
                print(json.dumps(message), flush=True)
            except OSError:
                self._over.set()

    def _listen(self) -> None:
        handlers: dict[str, Callable[[Message], None]] = {
            "save": self._save,
            "cancel": lambda asked: tasks.cancel(asked["task"]),
            "requeued": lambda asked: self._held.discard(asked["task"]),
            "probe": lambda asked: self._answer(
                lambda: images.probe(config.load(), asked["size_mb"], time.time() + asked["within_s"])
            ),
            "list": lambda _: self._answer(lambda: images.listing(config.load())),
            "prune": lambda asked: self._answer(
                lambda: images.prune(config.load(), set(asked["keep"]), time.time() - asked["age_s"], asked["check"])
            ),
        }
        for line in sys.stdin:
            self._heard_at, asked = time.monotonic(), json.loads(line)
            if handler := handlers.get(asked["do"]):
                threading.Thread(target=handler, args=(asked,), daemon=True).start()
        self._over.set()

    def _save(self, asked: Message) -> None:
        task = asked["task"]

        def progress(sent_mb: float, total_mb: float) -> None:
            self._send(event="progress", task=task, sent_mb=sent_mb, total_mb=total_mb)

        self._held.add(task)
        saved = tasks.save(task, deadline=time.time() + asked["within_s"], progress=progress)
        self._send(event="saved", task=task, **saved._asdict())

    def _answer(self, work: Callable[[], object]) -> None:
        try:
            if config.load().store is None:
                self._send(event="error", message="it has no checkpoint store; set clues_checkpoint_store")
            else:
                self._send(event="answer", value=work())
        except Exception as error:  # noqa: BLE001  (whatever it is, the controller waits to hear it)
            self._send(event="error", message=str(error))
