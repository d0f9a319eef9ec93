"""Ansible is slow to import and cannot be reset, so tests read each inventory in a fork of one import."""

import os
import subprocess
import sys
from contextlib import contextmanager

import msgspec

from clues_engine.model.errors import InputError
from clues_engine.site.cache import ansible_environment
from clues_engine.site.source import Loaded, Source


@contextmanager
def forked_reader(home):
    """Gives a function like `cache.load_afresh`. It cannot try ansible.cfg or the environment, which are read once."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)} | ansible_environment()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", __file__], env=environment, cwd=home, **pipes) as server:

        def read(source):
            server.stdin.write(msgspec.json.encode(source) + b"\n")
            server.stdin.flush()
            ok, answer = msgspec.json.decode(server.stdout.readline(), type=tuple[bool, bytes])
            if not ok:
                raise InputError(answer.decode())
            return msgspec.msgpack.decode(answer, type=Loaded)

        yield read


def _serve():
    import ansible.cli
    import ansible.plugins.inventory  # noqa: F401

    from clues_engine.site import reader

    for line in sys.stdin.buffer:
        if os.fork():
            os.wait()
            continue
        try:
            reply = True, reader.answer(msgspec.json.decode(line, type=Source))
        except BaseException as error:  # noqa: BLE001  (the test must get its line, whatever happens)
            reply = False, (str(error) if isinstance(error, InputError) else f"crash: {error!r}").encode()
        sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
        sys.stdout.flush()
        os._exit(0)


if __name__ == "__main__":
    _serve()
