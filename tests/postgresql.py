"""A real PostgreSQL server of a test's own, on loopback, that asks for a password."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support import unavailable

PASSWORD = "pl@nted/st0re:pass"


def programs():
    places = (
        *Path("/opt/clues-lab/postgresql/lib/postgresql").glob("*/bin"),
        *Path("/usr/lib/postgresql").glob("*/bin"),
    )
    return next((each for each in places if (each / "initdb").exists()), None) or unavailable(
        "needs PostgreSQL, which tests/lab/install-packages.sh unpacks"
    )


class Server:
    def __init__(self, port):
        self.port, self._made = port, 0

    def sql(self, statement, database="postgres"):
        options = {"host": "127.0.0.1", "port": self.port, "user": "clues", "password": PASSWORD, "dbname": database}
        with psycopg.connect(**options, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_url(self):
        """Of an empty database, without the password."""
        self._made += 1
        self.sql(f"CREATE DATABASE site{self._made}")
        return f"postgresql://clues@127.0.0.1:{self.port}/site{self._made}"


@contextmanager
def server():
    folder, bin_dir = Path(tempfile.mkdtemp(prefix="clues-pg-", dir="/tmp")), programs()
    # It refuses to run as root.
    options = {"cwd": folder, "stdout": subprocess.DEVNULL} | (
        {"user": 65534, "group": 65534} if not os.geteuid() else {}
    )
    (folder / "password").write_text(PASSWORD)
    os.chown(folder, options.get("user", -1), -1)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        found = Server(probe.getsockname()[1])
    try:
        login = ["--username=clues", "--pwfile=password", "--auth=scram-sha-256"]
        subprocess.run([bin_dir / "initdb", "--no-sync", "--locale=C", "-EUTF8", *login, "data"], check=True, **options)
        argv = [bin_dir / "postgres", "-Ddata", "-F", "-h127.0.0.1", f"-p{found.port}", "-k", "", "--jit=off"]
        with subprocess.Popen(argv, **options) as process:
            try:
                _wait_for(found)
                yield found
            finally:
                process.send_signal(signal.SIGQUIT)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _wait_for(found):
    deadline = time.monotonic() + 60
    while True:
        try:
            return found.sql("SELECT 1")
        except psycopg.OperationalError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
