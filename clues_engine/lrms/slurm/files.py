"""Saved output: a capture's folder, or any files recognised by what they hold."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.slurm import text as scontrol
from clues_engine.lrms.slurm.config import Config
from clues_engine.lrms.slurm.job_text import read_jobs
from clues_engine.lrms.slurm.listing import Listing
from clues_engine.lrms.slurm.replies import read_reply
from clues_engine.lrms.slurm.values import Times, decode
from clues_engine.model.cluster import Capture, Snapshot
from clues_engine.model.errors import InputError
from clues_engine.model.job import FINISHED
from clues_engine.model.nodeset import fold

TIME_FILE = "time.txt"
# Written only under PrivateData: SEES_ALL, or why the account that made the capture does not.
VISIBILITY_FILE = "visibility.txt"
SEES_ALL = "whole"

# Where each part of a capture is looked for, the best source first.
SOURCES = {
    "nodes": ("scontrol-nodes.txt", "scontrol-nodes.json", "sinfo.json"),
    "jobs": ("squeue.json", "scontrol-jobs.json", "scontrol-jobs.txt"),
    "partitions": ("scontrol-partitions.txt", "scontrol-partitions.json", "sinfo.json"),
    "reservations": ("scontrol-reservations.txt", "scontrol-reservations.json"),
    "licences": ("scontrol-licenses.txt", "scontrol-licenses.json"),
    "config": ("scontrol-config.txt",),
}

_FIRST_RECORD = re.compile(
    r"^[ \t]*(?:(Job)Id=|(Node|Partition|Reservation|License)Name=|(Config)uration data as of|\w+ += )"
    r"|\A\s*No (node|job|partition|reservation|license)s ",
    re.MULTILINE,
)
_TEXT_READERS: dict[str, Callable[[str, Times], Listing]] = {
    "job": lambda text, times: Listing(jobs=read_jobs(text, times)),
    "node": lambda text, times: Listing(nodes=scontrol.read_nodes(text, times)),
    "partition": lambda text, _: Listing(partitions=scontrol.read_partitions(text)),
    "reservation": lambda text, times: Listing(reservations=scontrol.read_reservations(text, times)),
    "license": lambda text, _: Listing(licences=scontrol.read_licences(text)),
    "config": lambda text, _: Listing(config=Config(text)),
}


def read_capture(directory: Path) -> Capture:
    """Read a folder that `clues capture` or an administrator filled. Finished jobs are left out, as they are live."""
    with _blaming(directory):
        names = {path.name for path in directory.iterdir()}
    present = [directory / name for name in sorted(names & {name for part in SOURCES.values() for name in part})]
    if not names & set(SOURCES["nodes"] + SOURCES["jobs"]):
        raise InputError(
            f"{directory} holds no saved Slurm nodes or jobs, such as scontrol-nodes.txt or squeue.json; "
            "fill it with `clues capture`"
        )
    moment, times = moment_of(directory, present)
    found = _read_best(directory, names, times)
    if found.jobs is not None:
        found.jobs = [job for job in found.jobs if job.state not in FINISHED]
    with _blaming(directory):
        snapshot = found.snapshot(_why_blind(found, directory))
    return dated(snapshot, moment)


def read_files(paths: Sequence[Path]) -> Snapshot:
    """Read any saved output. What several files describe is listed once, from the file that says the most."""
    read = []
    for path in paths:
        if path.name not in (TIME_FILE, VISIBILITY_FILE):
            times = moment_of(path.parent, [path])[1] if (path.parent / TIME_FILE).is_file() else Times()
            read.append(_read(path, times))
    # Later entries win: sinfo's groups go first, and JSON, which cannot be forged, goes last.
    read.sort(key=lambda found: (not found.grouped, found.version != ""))
    merged = Listing(
        nodes=list({node.name: node for found in read for node in found.nodes or ()}.values()),
        jobs=list({job.id: job for found in read for job in found.jobs or ()}.values()),
        partitions=list({item.name: item for found in read for item in found.partitions or ()}.values()),
        reservations=list(
            {(item.name, item.start_at): item for found in read for item in found.reservations or ()}.values()
        ),
        licences=list({item.name: item for found in read for item in found.licences or ()}.values()),
        config=next((found.config for found in read if found.config), None),
        version=next((found.version for found in read if found.version), ""),
    )
    with _blaming(", ".join(map(str, paths))):
        return merged.snapshot()


@contextmanager
def _blaming(source: Path | str) -> Iterator[None]:
    try:
        yield
    except Garbled as error:
        raise InputError(f"{source}: {error}; save Slurm's output again, whole and unedited") from None
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None


def _read(path: Path, times: Times) -> Listing:
    with _blaming(path):
        text = decode(path.read_bytes())
        if re.match(r"\s*[{\[]", text):
            return read_reply(text, times)
        if not (first := _FIRST_RECORD.search(text)):
            start = text.strip()[:80]
            raise Garbled(f"line 1 ({start!r}) is neither JSON nor `scontrol show` output" if start else "it is empty")
        kind = next(filter(None, first.groups()), "config").lower()
        return _TEXT_READERS[kind](text, times)


def _read_best(directory: Path, names: set[str], times: Times) -> Listing:
    found = Listing()
    read: dict[str, Listing] = {}
    for part, sources in SOURCES.items():
        if not (name := next((name for name in sources if name in names), None)):
            continue
        if name not in read:
            read[name] = _read(directory / name, times)
        value = getattr(read[name], part)
        # Before 23.02, sinfo.json lists nodes alone.
        if value is None and (part, name) != ("partitions", "sinfo.json"):
            raise InputError(f"{directory / name} does not hold Slurm's {part}; save it again with `clues capture`")
        setattr(found, part, value)
        found.version = found.version or read[name].version
    return found


def time_text() -> str:
    """What TIME_FILE holds."""
    return f"{datetime.now().astimezone().isoformat(timespec='seconds')}\n"


def dated(snapshot: Snapshot, moment: datetime) -> Capture:
    offset = moment.utcoffset()
    return Capture(
        snapshot=snapshot, taken_at=moment.timestamp(), utc_offset_s=int(offset.total_seconds()) if offset else 0
    )


def moment_of(directory: Path, files: list[Path]) -> tuple[datetime, Times]:
    """When the output was saved, and a reader for the local times in it."""
    path = directory / TIME_FILE
    with _blaming(path):
        if not path.exists():
            newest = max((file.stat().st_mtime for file in files if file.exists()), default=0)
            return datetime.fromtimestamp(newest).astimezone(), Times()
        text = decode(path.read_bytes()).strip()
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.astimezone()), Times(moment.tzinfo)
    except (ValueError, OverflowError):
        raise InputError(f"{path}: {text[:80]!r} is not a time; write it as `date -Iseconds` prints it") from None


def _why_blind(found: Listing, directory: Path) -> str | None:
    if found.jobs is None:
        return f"{directory} has neither squeue.json nor scontrol-jobs.txt, so the queue is unknown"
    if found.nodes is None:
        return f"{directory} has neither scontrol-nodes.txt nor sinfo.json, so the nodes are unknown"
    if (directory / VISIBILITY_FILE).exists():
        if (note := decode((directory / VISIBILITY_FILE).read_bytes()).strip()) != SEES_ALL:
            return note or f"{VISIBILITY_FILE} is empty"
    elif found.config and (private := found.config.private):
        return f"PrivateData may have hidden {', '.join(private)} from whoever saved this; use `clues capture`"
    if missing := found.unlisted_nodes():
        return f"the saved node list leaves out {fold(missing)}, which a partition has"
    if unexplained := found.unexplained_nodes():
        return f"no saved job runs on {fold(node.name for node in unexplained)}, where CPUs are allocated"
    return None
