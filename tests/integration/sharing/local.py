"""Hosts that are all this machine. Only ssh is left out, and tests/lab/test_sharing.py has that."""

import json
import subprocess
import sys
import time

from clues_engine.model.sharing import Directory, Member, Notice, Share, SharingSettings
from clues_engine.sharing import Network
from clues_engine.store.desk import Desk


def member(name, resources=(), cpus=64, **share):
    return Member(
        name=name,
        address=name,
        cpus=cpus,
        resources=tuple(dict(resources).items()),
        share=Share(**{"is_local": True} | share),
    )


class Site:
    """What a pass would have published."""

    def __init__(self, folder):
        self.folder, self.desk = folder, Desk(folder / "public")
        self.desk.set_up(public=True)
        self.notes = []
        self.publish(member("a"), member("b"))

    def publish(self, *members, **settings):
        self.directory = Directory(members=members, settings=SharingSettings(**{"probe_timeout_s": 60} | settings))
        self.tell()

    def tell(self, refused=None, at=None, **hosts):
        self.desk.post(self.directory, Notice(at=at or time.time(), hosts=hosts, refused=refused or {}))

    @property
    def network(self):
        return Network(public_dir=self.desk.path, on_note=self.notes.append)

    def argv(self, *words):
        return [sys.executable, "-m", "clues_engine", *map(str, words)]

    def start(self, *words, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.argv(*words), **pipes | {"cwd": self.folder} | options)

    def clues(self, *words, input=None, **options):
        with self.start(*words, **({"stdin": subprocess.PIPE} if input else {}) | options) as process:
            out, err = process.communicate(input, 60)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def json(self, *words):
        return json.loads(self.clues(*words, "--json").stdout)

    def claims(self):
        return self.desk.claims.read(time.time())
