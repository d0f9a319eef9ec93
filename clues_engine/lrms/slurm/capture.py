"""Asking for the scheduler's output, for `clues plan --from` and for bug reports."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from clues_engine.lrms.slurm import commands as show
from clues_engine.lrms.slurm import rights, text
from clues_engine.lrms.slurm.config import Config, mask_secrets
from clues_engine.lrms.slurm.files import SEES_ALL, TIME_FILE, VISIBILITY_FILE, time_text
from clues_engine.lrms.slurm.job_text import read_jobs
from clues_engine.lrms.slurm.replies import read_reply
from clues_engine.lrms.slurm.values import Times
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import SlurmAccess

_FIRST_WITH_JSON = (21, 8)


def collect(access: SlurmAccess) -> dict[str, str]:
    # Each time carries its own offset, so those beyond a change of daylight saving read back right.
    commands = show.Commands(access, time_format="%FT%T%z")
    times = Times()
    config, config_text = commands.read(show.SHOW_CONFIG, lambda reply: (Config(reply), reply))
    contents = {"scontrol-config.txt": mask_secrets(config_text)}
    if config.private:
        contents[VISIBILITY_FILE] = f"{rights.why_blind(commands, config) or SEES_ALL}\n"
    contents[TIME_FILE] = time_text()

    def keep(name: str, command: tuple[str, ...], check: Callable[[str], object]) -> None:
        contents[name] = commands.read(command, lambda reply: (check(reply), reply))[1]

    keep("scontrol-partitions.txt", show.SHOW_PARTITIONS, text.read_partitions)
    keep("scontrol-reservations.txt", show.SHOW_RESERVATIONS, partial(text.read_reservations, times=times))
    keep("scontrol-licenses.txt", show.SHOW_LICENCES, text.read_licences)
    keep("scontrol-nodes.txt", show.SHOW_NODES, partial(text.read_nodes, times=times))
    if config.release >= _FIRST_WITH_JSON:
        for command in ("squeue", "sinfo"):
            with suppress(SchedulerError):  # Slurm can be built without its JSON plugins
                keep(f"{command}.json", (command, "--all", "--local", "--json"), partial(read_reply, times=times))
    # Beside JSON the text is only for people to read, and no job's name should be able to fail the capture.
    keep("scontrol-jobs.txt", show.SHOW_JOBS, str if "squeue.json" in contents else partial(read_jobs, times=times))
    return contents
