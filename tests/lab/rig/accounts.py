"""The lab's users and host names, and the keys and sudo rules that join them."""

import os
import shutil
import subprocess

from .spec import HEAD_ADDRESS, STORE_ADDRESS, SYSTEM_PATH, USER_IDS


def write_accounts(layout, hosts):
    """Write under etc/system the files that replace the machine's in /etc."""
    for user in USER_IDS:
        for folder in (".ssh", "tmp"):
            (layout.homes / user / folder).mkdir(parents=True, mode=0o700)
    host_key = _new_key(layout.etc / "ssh_host_key")
    (layout.ssh_key.parent / "authorized_keys").write_text(_new_key(layout.ssh_key))
    # The nodes' root logs in to the checkpoint store.
    (layout.homes / "root/.ssh/authorized_keys").write_text(_new_key(layout.homes / "root/.ssh/id_ed25519"))
    for user in ("alice", "bob"):
        keys = layout.homes / user / ".ssh"
        (keys / "authorized_keys").write_text(_new_key(keys / "id_ed25519"))
    for user, uid in USER_IDS.items():
        for path in (layout.homes / user, *(layout.homes / user).rglob("*")):
            os.chown(path, uid, uid)

    known = {host.name: host.address for host in hosts.values()} | {"store": STORE_ADDRESS}
    names = ",".join(f"{name},{address}" for name, address in (known | {"head": HEAD_ADDRESS}).items())
    addresses = [f"{address} {name}" for name, address in known.items()]
    files = _user_database(layout) | {
        "hostname": ["head"],
        "hosts": ["127.0.0.1 localhost", f"{HEAD_ADDRESS} head", *addresses],
        "nsswitch.conf": [f"{database}: files" for database in ("passwd", "group", "shadow", "hosts", "services")],
        "sudoers": _sudoers(),
        "ssh/ssh_config": ["StrictHostKeyChecking yes"],
        "ssh/ssh_known_hosts": [f"{names} {host_key.strip()}"],
        "ssh/sshd_config": [
            f"HostKey {layout.etc / 'ssh_host_key'}",
            "AuthenticationMethods publickey",
            # The post-quantum default costs a tenth of a CPU second for each login.
            "KexAlgorithms curve25519-sha256",
            "StrictModes no",  # the homes lie under a world-writable temporary directory
            "Subsystem sftp internal-sftp",
            "SetEnv LANG=C.UTF-8",
        ],
    }
    for name, lines in files.items():
        path = layout.etc / "system" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n")
        path.chmod(0o440 if name in ("shadow", "sudoers") else 0o644)


def _new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def _user_database(layout):
    users = [(user, uid, layout.homes / user, "/bin/bash") for user, uid in USER_IDS.items()]
    users += [("sshd", 2100, "/run/sshd", "/bin/false"), ("nobody", 65534, "/nonexistent", "/bin/false")]
    return {
        "passwd": [f"{user}:x:{uid}:{uid}::{home}:{shell}" for user, uid, home, shell in users],
        "group": [f"{user}:x:{uid}:" for user, uid, _, _ in users] + ["tty:x:5:"],
        # "*" matches no password, but unlike "!" it does not make sshd refuse keys.
        "shadow": [f"{user}:*:::::::" for user, _, _, _ in users],
    }


def _sudoers():
    slurm_commands = ", ".join(shutil.which(name, path=SYSTEM_PATH) for name in ("scontrol", "squeue", "sinfo"))
    return [
        f'Defaults env_reset, !fqdn, !syslog, !pam_session, secure_path="{SYSTEM_PATH}"',
        "root ALL = (ALL:ALL) ALL",
        "clues ALL, !head = (ALL:ALL) NOPASSWD: ALL",
        f"clues head = (root) NOPASSWD: {slurm_commands}",
        "@includedir /etc/sudoers.d",
    ]
