"""What Slurm lets this account see and do, found out without changing anything."""

import re

from clues_engine.lrms.slurm.commands import Commands
from clues_engine.lrms.slurm.config import Config
from clues_engine.lrms.slurm.values import decode

ADMINISTRATOR = "Administrator"  # may drain nodes
OPERATOR = "Operator"  # sees everything, but may not drain
REMEDY = "run as root or SlurmUser, give it AdminLevel=Administrator with sacctmgr, or set clues_slurm_sudo: true"


def admin_level(commands: Commands, config: Config) -> str:
    name, uid = commands.account()
    if commands.access.sudo or uid in (0, config.slurm_uid):
        return ADMINISTRATOR
    # slurmctld's own copy of the accounts is the one that it decides by, and it answers when slurmdbd is down.
    done = commands.run("scontrol", "--oneliner", "show", "assoc_mgr", f"users={name}", "flags=users")
    match = re.search(rf"^UserName=\S*\({uid}\) .*\bAdminLevel=(\w+)", decode(done.stdout), re.MULTILINE)
    return match[1] if match else "None"


def why_blind(commands: Commands, config: Config) -> str | None:
    if not config.private or admin_level(commands, config) in (ADMINISTRATOR, OPERATOR):
        return None
    return f"Slurm's PrivateData hides {', '.join(config.private)} from the account {commands.account()[0]}; {REMEDY}"
