"""Reading and changing the fields by which advice steers a job. Names and comments end here, as a matched profile."""

import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm import rights
from clues_engine.lrms.slurm.commands import SHOW_CONFIG, Commands
from clues_engine.lrms.slurm.config import Config
from clues_engine.lrms.slurm.files import SOURCES, moment_of
from clues_engine.lrms.slurm.job_text import HEAD
from clues_engine.lrms.slurm.records import check_job_count
from clues_engine.lrms.slurm.replies import as_text
from clues_engine.lrms.slurm.states import JOB_STATES
from clues_engine.lrms.slurm.values import Times, decode, number, seconds, word
from clues_engine.model.advice import OTHERS, UNLIMITED, Details, Dial, Dials, Queue, Stage
from clues_engine.model.energy import EnergySettings
from clues_engine.model.errors import SchedulerError
from clues_engine.model.job import FINISHED, JobState
from clues_engine.model.scheduler import SlurmAccess

_FIRST_WITH_PREFER = (22, 5)
_LIMITING = {"limits", "safe", "all"}
_OUR_NOTE = re.compile(r"clues:mhz=[\d/,]{1,200}:minutes=\d{1,10}")
_NICE = re.compile(r"-?\d{1,10}")
_STAGES = {JobState.PENDING: Stage.WAITING} | dict.fromkeys((*FINISHED, JobState.COMPLETING), Stage.OVER)
# What Slurm says of a job that has started or ended since it was read.
_TOO_LATE = ("no longer pending", "already finished", "already completing", "Invalid job id")


class _Row(NamedTuple):
    """Each attribute is named after its squeue field."""

    jobid: str
    state: str
    nice: str
    timelimit: str
    mintime: str
    deadline: str
    feature: str
    name: str
    account: str
    comment: str
    admin_comment: str
    prioritylong: str = ""
    prefer: str = ""


class Controls:
    def __init__(self, access: SlurmAccess, settings: EnergySettings) -> None:
        self._commands, self._settings = Commands(access), settings
        self._config = self._commands.read(SHOW_CONFIG, Config)
        # A job that we cannot see would pass for ended, and its original fields be forgotten.
        if blind := rights.why_blind(self._commands, self._config):
            raise SchedulerError(blind)

    def read(self) -> Queue:
        fields = _Row._fields if self._config.release >= _FIRST_WITH_PREFER else _Row._fields[:-1]
        mark = f"|{os.urandom(6).hex()}|"
        layout = ",".join(f"{field}:0{mark}" for field in fields)
        command = ("squeue", "--all", "--local", "--states=all", f"--Format={layout}")
        return self._commands.read(
            command, lambda text: _queue(_listed(text, mark, len(fields)), self._config, self._settings, Times())
        )

    def change(self, job: str, dials: Dials) -> None:
        """Slurm makes one update under one lock, and sets the time limit before Prefer."""
        try:
            self._commands.succeed("scontrol", "update", f"JobId={job}", *(f"{d}={v}" for d, v in dials.items()))
        except SchedulerError as error:
            if not any(words in str(error) for words in _TOO_LATE):
                raise


def _listed(text: str, mark: str, width: int) -> Iterator[_Row]:
    *values, rest = text.split(mark)
    if rest != "\n" or len(values) % width or values[:1] != ["JOBID"]:
        raise Garbled("it is not a whole list of jobs")
    check_job_count(len(values) // width - 1)
    for at in range(width, len(values), width):
        row = _Row(values[at].strip(), *values[at + 1 : at + width])
        if not (row.jobid.isdecimal() and _NICE.fullmatch(row.nice)):
            raise Garbled(f"row {at // width} is garbled")
        yield row


def _queue(rows: Iterator[_Row], config: Config, settings: EnergySettings, times: Times) -> Queue:
    profile_of = lru_cache(maxsize=4096)(settings.profile_of)
    is_basic, jobs = config.get("PriorityType") == "priority/basic", {}
    for row in rows:
        state, note = JOB_STATES.get(row.state, JobState.UNKNOWN), word(row.admin_comment)
        dials = {
            Dial.NICE: row.nice,
            Dial.LIMIT: _minutes(row.timelimit),
            Dial.PREFER: word(row.prefer),
            Dial.NOTE: note if not note or _OUR_NOTE.fullmatch(note) else OTHERS,
        }
        jobs[row.jobid] = Details(
            dials=dials,
            stage=_STAGES.get(state, Stage.STARTED),
            profile=profile_of(row.name, word(row.account), word(row.comment)),
            constraint=word(row.feature),
            deadline_at=times[row.deadline],
            has_least_time=_minutes(row.mintime) not in ("", "0"),
            nice_would_release=is_basic and row.prioritylong == "0",
        )
    is_too_old = () < config.release < _FIRST_WITH_PREFER
    return Queue(
        jobs=jobs,
        # To prefer a feature that a plugin sets would reboot nodes. In 22.05 only backfill looks beyond a Prefer.
        can_prefer=not (
            is_too_old or config.get("NodeFeaturesPlugins") or config.get("SchedulerType") == "sched/builtin"
        ),
        has_prolog=config.has_script("Prolog"),
        enforces_limits=not _LIMITING.isdisjoint(config.get("AccountingStorageEnforce").lower().split(",")),
    )


@lru_cache(maxsize=4096)
def _minutes(text: str) -> str:
    if (found := seconds(text)) is None:
        return UNLIMITED if text == UNLIMITED else ""
    return str(found // 60)


def read_saved(directory: Path, settings: EnergySettings) -> Queue:
    """From a folder that ``read_capture`` has accepted. Nothing read here is ever acted on."""
    path = next((directory / name for name in SOURCES["jobs"] if (directory / name).is_file()), None)
    conf = directory / SOURCES["config"][0]
    text = decode(path.read_bytes()) if path else ""
    rows: Callable[[str], Iterator[_Row]] = _in_json if text.lstrip().startswith("{") else _in_text
    config = Config(decode(conf.read_bytes()) if conf.is_file() else None)
    return _queue(rows(text), config, settings, moment_of(directory, [])[1])


class _Reply(msgspec.Struct):
    jobs: list[msgspec.Raw] = []


def _in_json(text: str) -> Iterator[_Row]:
    keys = ("job_id", "job_state", "nice", "time_limit", "time_minimum", "deadline", "features", *_Row._fields[7:])
    for raw in msgspec.json.decode(text, type=_Reply).jobs:
        record: dict[str, Any] = msgspec.json.decode(raw)
        row = _Row(*(as_text(record.get(key)) for key in keys))
        yield row._replace(
            state=row.state.partition(",")[0],
            nice=row.nice if _NICE.fullmatch(row.nice) else "0",
            timelimit=f"{row.timelimit}:00" if number(row.timelimit) else UNLIMITED,
            mintime=f"{number(row.mintime)}:00",
        )


_FIXED_PART = re.compile(
    r"(.*?)\s+UserId=.*? Nice=(-?\d{1,10}) Account=(.*?) QOS=.*?\sJobState=(\w+)"
    r".*? TimeLimit=(\S*) TimeMin=(\S*).*? Deadline=(\S*).*?\sFeatures=(\S*)",
    re.DOTALL,
)
_FREE_TEXT = re.compile(r"(.*?)\s*(?:\s[A-Z]\w+=|\Z)", re.DOTALL)


def _in_text(text: str) -> Iterator[_Row]:
    for record in re.split(r"\n[ \t]*(?=JobId=)", text.lstrip()):
        if (head := HEAD.match(record)) and (found := _FIXED_PART.match(record, head.end())):
            name, nice, account, state, limit, least, deadline, feature = found.groups()
            comment, note, prefer = (_free(record, key, found.end()) for key in ("Comment", "AdminComment", "Prefer"))
            fixed = (head["id"], state, nice, limit, least, deadline, feature, name, account)
            yield _Row(*fixed, comment, note, prefer=prefer)


def _free(record: str, key: str, start: int) -> str:
    at = record.find(f" {key}=", start)
    return found[1] if at >= 0 and (found := _FREE_TEXT.match(record, at + len(key) + 2)) else ""
