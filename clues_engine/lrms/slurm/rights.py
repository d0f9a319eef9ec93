"""What Slurm lets this account see and do, found out without changing anything."""

import os
import pwd
import re

from clues_engine.lrms.slurm.commands import Commands
from clues_engine.lrms.slurm.config import Config
from clues_engine.lrms.slurm.values import decode

ADMINISTRATOR = "Administrator"  # may drain nodes
OPERATOR = "Operator"  # sees everything, but may not drain
REMEDY = "run as root or SlurmUser, give it AdminLevel=Administrator with sacctmgr, or set clues_slurm_sudo: true"


def account_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def admin_level(commands: Commands, config: Config) -> str:
    uid = os.geteuid()
    if commands.access.sudo or uid in (0, config.slurm_uid):
        return ADMINISTRATOR
    # slurmctld's own copy of the accounts is the one that it decides by, and it answers when slurmdbd is down.
    done = commands.run("scontrol", "--oneliner", "show", "assoc_mgr", f"users={account_name()}", "flags=users")
    match = re.search(rf"^UserName=\S*\({uid}\) .*\bAdminLevel=(\w+)", decode(done.stdout), re.MULTILINE)
    return match[1] if match else "None"


def why_blind(commands: Commands, config: Config) -> str | None:
    if not config.private or admin_level(commands, config) in (ADMINISTRATOR, OPERATOR):
        return None
    return f"Slurm's PrivateData hides {', '.join(config.private)} from the account {account_name()}; {REMEDY}"
