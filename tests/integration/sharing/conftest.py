import os

import pytest

from clues_engine.sharing import listing, placer, scout
from clues_engine.sharing.graphs import running
from tests.integration.sharing.local import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("CLUES_PUBLIC_DIR", str(tmp_path / "public"))
    # On a busy machine, a healthy host can be seconds behind the first to answer.
    for module in (placer, scout, listing, running):
        monkeypatch.setattr(module, "THOROUGH_S", 60)
    monkeypatch.setattr(placer, "HURRIED_S", 60)
    return Site(tmp_path)


@pytest.fixture
def fake_ssh(tmp_path, monkeypatch):
    """An ssh that goes nowhere: a host is this machine, unless its name says that it is dead or silent."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ssh").write_text(
        f"""#!/bin/sh
        echo "$*" >> {tmp_path}/ssh.log
        while [ "$1" != -- ]; do shift; done
        case $2 in
            silent*) exec sleep 600 ;;
            *) [ ! -e {tmp_path}/dead-$2 ] || {{ echo "ssh: connect to host $2: No route to host" >&2; exit 255; }} ;;
        esac
        echo "Welcome, from a start-up file"
        exec sh -c "$3"
        """
    )
    (tmp_path / "bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "ssh.log"
