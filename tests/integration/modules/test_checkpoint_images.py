"""The image format, and a store on a path."""

import os
import time
from pathlib import Path

import pytest

from tests.integration.modules.harness import import_plugin
from tests.support import eventually

config, image_format, images, run_options, store = (
    import_plugin(f"module_utils.agent.{name}") for name in ("config", "image_format", "images", "run_options", "store")
)
CheckpointError = import_plugin("module_utils.agent.errors").CheckpointError

KEY = b"the sample's site key"
SAMPLE = (Path(__file__).parent / "images" / "version-1.image").read_bytes()
IDENTITY = image_format.Identity(1000, "42", "0123456789abcdef01234567-1")


@pytest.fixture
def site(tmp_path):
    return config.Config(store=str(tmp_path / "store"), key=KEY)


def put(site, name, blocks, check=lambda: None, arrived=lambda _: None):
    store.put(site, name, blocks, check, arrived)
    return Path(site.store, name)


def fake_ssh(tmp_path, monkeypatch, script):
    """A store behind an ssh that runs `script`, and then the command, here."""
    ssh = tmp_path / "ssh"
    ssh.write_text(f'#!/bin/sh\n{script}\nfor last; do :; done\nexec sh -c "$last"\n')
    ssh.chmod(0o755)
    monkeypatch.setattr(store, "SYSTEM_PATH", f"{tmp_path}:{store.SYSTEM_PATH}")
    return config.Config(store=f"files.invalid:{tmp_path}/it's here", key=KEY)


def test_image_of_version_1_still_opens(tmp_path):
    header = image_format.unpack([SAMPLE], KEY, IDENTITY, tmp_path)
    assert (header.kind, header.details) == ("finished", {"code": 3, "starts": [0]})
    assert (tmp_path / "stdout").read_text() == "the answer\n"


def test_image_with_any_byte_changed_added_or_missing_is_refused(tmp_path):
    changed = [SAMPLE[:at] + bytes([SAMPLE[at] ^ 1]) + SAMPLE[at + 1 :] for at in range(len(SAMPLE))]
    for image in (*changed, *(SAMPLE[:at] for at in range(len(SAMPLE))), SAMPLE + b"\n"):
        (tmp_path / "stdout").unlink(missing_ok=True)
        with pytest.raises(CheckpointError):
            image_format.unpack([image], KEY, IDENTITY, tmp_path)


@pytest.mark.parametrize(
    ("image", "key", "identity", "complaint"),
    [
        (SAMPLE, b"another site's key", IDENTITY, "not signed with this site's key"),
        (SAMPLE, KEY, IDENTITY._replace(uid=1001), "belongs to another"),
        (SAMPLE, KEY, IDENTITY._replace(job="43"), "belongs to another"),
        (SAMPLE.replace(b"IMAGE 1", b"IMAGE 2"), KEY, IDENTITY, "newer release"),
    ],
    ids=["site", "user", "job", "release"],
)
def test_foreign_image_is_refused_before_anything_is_written(tmp_path, image, key, identity, complaint):
    with pytest.raises(CheckpointError, match=complaint):
        image_format.unpack([image], key, identity, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_file_arrives_whole_and_private_with_its_progress_told(site):
    data, told = os.urandom(3 << 20), []
    path = put(site, "a.image", [data], arrived=told.append)
    assert b"".join(store.get(site, "a.image", lambda: None)) == data
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert told == sorted(told)
    assert told[0] < told[-1] == len(data)


def test_transfer_that_is_given_up_leaves_the_last_image_and_nothing_else(site):
    def blocks():
        yield bytes(1 << 20)
        raise CheckpointError("cancelled")

    path = put(site, "a.image", [b"good"])
    with pytest.raises(CheckpointError, match="cancelled"):
        put(site, "a.image", blocks())
    assert path.read_bytes() == b"good"
    assert list(path.parent.glob("*.image")) == [path]


def test_rate_limit_holds_a_transfer_back_and_a_probe_leaves_nothing(site):
    assert images.probe(site, 2, time.time() + 60) > 0
    with pytest.raises(CheckpointError, match="the deadline passed"):
        images.probe(site._replace(rate_limit_mb_s=0.01), 2, time.time() + 1)
    assert list(Path(site.store).glob("*.image")) == []


def test_store_that_hangs_is_left_at_the_deadline_or_after_its_silence(tmp_path, monkeypatch):
    site = fake_ssh(tmp_path, monkeypatch, "exec sleep 600")
    with pytest.raises(CheckpointError, match="the deadline passed"):
        images.probe(site, 1, time.time() + 0.2)
    monkeypatch.setattr(store, "SILENCE_S", 0.2)
    with pytest.raises(CheckpointError, match="has not answered"):
        images.listing(site)


def test_store_that_turns_a_login_away_and_then_chatters_still_works(tmp_path, monkeypatch):
    once = f"mkdir {tmp_path}/once 2>/dev/null && echo 'Connection closed by remote host' >&2 && exit 255"
    site = fake_ssh(tmp_path, monkeypatch, f"{once}\necho Welcome")
    put(site, IDENTITY.file_name, [SAMPLE])
    assert [each["state"] for each in images.listing(site)] == ["ok"]


def test_refused_login_is_reported_in_sshs_words(tmp_path, monkeypatch):
    site = fake_ssh(tmp_path, monkeypatch, "echo 'Permission denied (publickey).' >&2; exit 255")
    with pytest.raises(CheckpointError, match=r"files\.invalid.*Permission denied"):
        images.listing(site)


def test_listing_marks_what_is_unusable_and_pruning_spares_live_jobs_new_files_and_strangers(site):
    folder = put(site, IDENTITY.file_name, [SAMPLE]).parent
    for name, content in {
        "1000-43-a-1.image": SAMPLE,
        "1000-44-a-1.image": b"rubbish",
        f"{IDENTITY.file_name}.0a.partial": SAMPLE[:-9],
        "notes.image": b"",
    }.items():
        (folder / name).write_bytes(content)
    states = [(each["job"], each["state"]) for each in images.listing(site)]
    assert states == [("42", "ok"), ("42", "partial"), ("43", "corrupt"), ("44", "corrupt")]

    assert images.prune(site, set(), time.time() - 3600) == []
    assert len(images.prune(site, set(), time.time() + 60, check=True)) == 4
    assert [each["job"] for each in images.prune(site, {"43"}, time.time() + 60)] == ["42", "42", "44"]
    assert sorted(path.name for path in folder.iterdir()) == ["1000-43-a-1.image", "notes.image"]


def test_pruning_removes_what_a_dead_transfer_of_a_live_job_left(site):
    image = put(site, IDENTITY.file_name, [SAMPLE])
    dead, live = (put(site, f"{image.name}.{name}.partial", [SAMPLE]) for name in ("dead", "live"))
    for path in (image, dead):
        os.utime(path, (0, 0))
    images.prune(site, {"42"}, time.time())
    assert sorted(image.parent.iterdir()) == [image, live]


def test_store_drops_the_partial_file_of_a_sender_that_falls_silent(site, monkeypatch):
    monkeypatch.setattr(store, "_SOURCE", store._SOURCE.replace("ABANDONED_S = 90", "ABANDONED_S = 1"))
    (folder := Path(site.store)).mkdir(mode=0o700)
    os.utime(folder, (0, 0))

    def blocks():
        yield b"begun"
        # The folder's time shows that the file has been there.
        eventually(lambda: folder.stat().st_mtime and not any(folder.iterdir()))

    with pytest.raises(CheckpointError, match="the sender fell silent"):
        put(site, IDENTITY.file_name, blocks())


@pytest.mark.parametrize("address", ["relative/path", "host:path", "-oProxyCommand=x:/path", "host"])
def test_store_address_that_is_neither_form_is_refused(address):
    with pytest.raises(CheckpointError, match="neither an absolute path"):
        store.locate(address)


@pytest.mark.parametrize(
    "arguments",
    ["", "--every soon -- x", "--signal USR1 -- x", "--signal KILL --marker m -- x", "--file f -- x", "--timeout 0 x"],
)
def test_run_refuses_options_that_make_no_sense(arguments):
    with pytest.raises(SystemExit, match="2"):
        run_options.parse(arguments.split())
