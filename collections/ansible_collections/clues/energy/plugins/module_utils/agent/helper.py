"""What the sudo rule starts. It takes no arguments: its input is a socket to the user's `clues checkpoint run`."""

from __future__ import annotations

import os
import re
import resource
import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from . import config, registry
from .caller import identify
from .channel import Channel, Message
from .errors import CheckpointError
from .image_format import Identity
from .keeper import Command
from .processes import Processes
from .sandbox import Sandbox
from .spool import Spool
from .supervisor import Supervisor

_SHORTEST_INTERVAL_S = 1


def main(_: list[str]) -> int:
    os.umask(0o077)
    os.chdir("/")
    _lift_limits()
    try:
        _supervise(Channel(socket.socket(fileno=0)))
    except OSError as error:
        raise CheckpointError(f"the helper failed: {error}") from None
    return 0


def _lift_limits() -> None:
    """The user's limits are for the command, and must not make root's writes fail half way."""
    for number in (resource.RLIMIT_FSIZE, resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_CPU):
        with suppress(ValueError, OSError):
            resource.setrlimit(number, (resource.getrlimit(number)[1],) * 2)
            resource.setrlimit(number, (resource.RLIM_INFINITY,) * 2)


def _read_request(client: Channel) -> Message:
    request = client.receive(60) or {}
    with suppress(KeyError, TypeError):
        numbers, every_s = request["launch"]["numbers"], request["every_s"]
        if (
            re.fullmatch("[0-9a-f]{24}", request["command"])
            and request["kind"] in ("criu", "application")
            and len(numbers) == len(request["fds"])
            and all(isinstance(number, int) and number >= 0 for number in numbers)
            and (every_s is None or every_s >= 0)
            and isinstance(request["requeued"], int)
            and request.keys() >= {"name", "exits", "merged"}
        ):
            return request
    raise CheckpointError("the helper does not understand the request; `clues` and it may be of different releases")


def _supervise(client: Channel) -> None:
    settings, processes = config.load(), Processes()
    if not settings.store:
        raise CheckpointError("this node has no checkpoint store")
    caller = identify(client.link, processes)
    request = _read_request(client)
    registry.sweep()
    attempt = registry.Attempt(processes, caller.job, int(request["requeued"]))
    occurrence = attempt.count(f"{caller.uid}-{request['command']}")
    identity = Identity(caller.uid, caller.job, f"{request['command']}-{occurrence}")
    command = Command(identity, str(request["name"])[:200], request["kind"], bool(request["exits"]))
    every_s = settings.interval_s if request["every_s"] is None else request["every_s"]

    with ExitStack() as stack:
        folder = stack.enter_context(registry.working_folder(Path(settings.work_dir)))
        names = ["stdout"] if request["merged"] else ["stdout", "stderr"]
        spools = [Spool(folder / name, caller.uid, caller.gid) for name in names]
        fds = {number: request["fds"][index] for index, number in enumerate(request["launch"]["numbers"])}
        fds |= {1: spools[0].command_end, 2: spools[-1].command_end}
        sandbox = stack.enter_context(closing(Sandbox(caller, request["launch"], fds)))
        for fd in {*request["fds"], fds[1], fds[2]}:
            os.close(fd)

        pid = os.getpid()
        started = processes.by_pid[pid].started
        record = registry.Record(
            f"{caller.job}-{pid}", caller.job, caller.uid, command.kind, pid, started, sandbox.init
        )
        stack.callback(registry.withdraw, record.id)
        supervisor = Supervisor(settings, caller, command, client, folder, sandbox, spools, record)
        # Until this answer, a failure has the user's process run the command plainly.
        client.send({}, [spool.client_end for spool in spools])
        for spool in spools:
            os.close(spool.client_end)
        code = supervisor.run(attempt, bool(request["requeued"]), every_s and max(every_s, _SHORTEST_INTERVAL_S))
    for spool in spools:
        spool.finish()
    client.send({"code": code})
