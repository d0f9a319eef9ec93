"""What `clues doctor` says about Slurm."""

from clues_engine.lrms.process import quote
from clues_engine.lrms.slurm import rights
from clues_engine.lrms.slurm.commands import SHOW_CONFIG, SHOW_PARTITIONS, Commands
from clues_engine.lrms.slurm.config import Config
from clues_engine.lrms.slurm.power_saving import PowerSaving, check_power_saving
from clues_engine.model.errors import SchedulerError

OLDEST, NEWEST = (20, 2), (26, 5)

Finding = tuple[bool, str]


def advise(commands: Commands, native: PowerSaving | None) -> list[Finding]:
    findings: list[Finding] = []
    try:
        config = commands.read(SHOW_CONFIG, Config)
        for check in (_version, _may_drain, _sees_all, _notices_dead_nodes):
            findings.append(check(commands, config))
        findings += check_power_saving(config, commands.read(SHOW_PARTITIONS, str), native)
    except SchedulerError as error:
        findings.append((False, str(error)))
    return findings


def _version(_: Commands, config: Config) -> Finding:
    if config.release < OLDEST:
        return False, f"Slurm {config.version} is older than 20.02, the oldest that CLUES reads; upgrade it"
    if config.release > NEWEST:
        return True, f"Slurm {config.version} answers; it is newer than 26.05, so check `clues plan` in a dry run first"
    return True, f"Slurm {config.version} answers"


def _may_drain(commands: Commands, config: Config) -> Finding:
    account = commands.account()[0]
    if commands.access.sudo:
        # With --list, sudo only says whether it would run the command.
        done = commands.run("scontrol", "update", "nodename=any", "state=resume", sudo_options=("--list",))
        if done.status:
            said = f" ({words})" if (words := quote(done.stderr)) else ""
            return (
                False,
                f"sudo does not let {account} run `scontrol update`{said}; the controller role writes that rule",
            )
        return True, f"The account {account} may drain nodes, through sudo"
    if rights.admin_level(commands, config) == rights.ADMINISTRATOR:
        return True, f"The account {account} may drain nodes"
    return False, f"The account {account} may not drain nodes; {rights.REMEDY}"


def _sees_all(commands: Commands, config: Config) -> Finding:
    blind = rights.why_blind(commands, config)
    return not blind, blind or "PrivateData hides nothing from this account"


def _notices_dead_nodes(_: Commands, config: Config) -> Finding:
    if config.notice_s is None:
        return (
            False,
            "With SlurmdTimeout=0 Slurm never notices that a node is off; set it in slurm.conf, to 300 for instance",
        )
    return True, f"Slurm notices a dead node within {config.notice_s:g} s (SlurmdTimeout)"
