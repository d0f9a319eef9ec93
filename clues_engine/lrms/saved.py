"""Saved output: writing a capture, reading one, and reading any files. Slurm's lie in the folder, the others' below."""

import json
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec

from clues_engine.lrms import slurm
from clues_engine.lrms.connect import package_of
from clues_engine.lrms.connector import Scratch
from clues_engine.lrms.managers import Managers
from clues_engine.lrms.merge import managers_of, merge
from clues_engine.lrms.output import Garbled, Output
from clues_engine.lrms.slurm.files import SOURCES, TIME_FILE, VISIBILITY_FILE, dated, moment_of, time_text
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Capture, Snapshot
from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import SLURM, TITLES, title
from clues_engine.model.site import Host

# What the store knew of the nodes, and the names of the files that the capture wrote.
_MEMORY_FILE, _INDEX_FILE = "clues-memory.json", "clues-files.json"
_SLURM_FILES = {TIME_FILE, VISIBILITY_FILE}.union(*SOURCES.values())
# What gives away each manager's output, near its start. The first that matches counts.
_SIGNS = {
    "own": r'"protocol"\s*:\s*\d',
    "sge": r"<(qhost|job_info|detailed_job_info|qrstat|unknown_jobs)\b"
    r"|\A\s*(queuename +qtype|job-ID +prior|HOSTNAME +ARCH|#global:|#name +shortcut|(qname|pe_name|group_name) )",
    "opennebula": r"<(HOST|VM|HOST_POOL|VM_POOL|CLUSTER_POOL)[\s>/]",
    "pbspro": r'"pbs_(version|server)"\s*:|\A\s*Resv ID: '
    r"|^[ \t]+(Mom|pcpus|exec_vnode|Resource_List\.(select|place)) = "
    r"|^[ \t]+(ntype = PBS|resources_available\.vnode|project = _pbs)| Begun:\d|^Job id +Name +User",
    "kubernetes": r'"apiVersion"\s*:|"kind"\s*:\s*"(Node|Pod)',
    "lsf": r'"COMMAND"\s*:\s*"(b|ls)\w+"|^[ \t]*(HOST_NAME|JOBID|RSVID|QUEUE_NAME)\b'
    r"|^HOST +\S+\s+STATUS |\A\s*(Job <\d|QUEUE: |GROUP_NAME +HOSTS|RESOURCE +TOTAL)|^My cluster name is ",
    "torque": r"<Data/?>|^Job Id: |^[ \t]+np = \d|\A\s*(Queue|Server): \S+\n|^Job ID +(Name|Username) ",
    "htcondor": r'<classads>|(^|;)\s*"?(MyType|mytype|TargetType|CondorVersion|ClusterId|Machine|Requirements|Arch)"?'
    r"\s*[=:]",
}
_SLURM_SIGN = re.compile(
    r'\b(JobId|(Node|Partition|Reservation|License)Name)=|"(meta|jobs|nodes|sinfo|partitions|reservations|licenses)"\s*:'
    r"|Configuration data as of|\b(ClusterName|SLURM_VERSION) +=|\A\s*No (node|job|partition|reservation|license)s "
)
_START_BYTES = 65536


def save(directory: Path, managers: Managers, names: Iterable[str]) -> list[Path]:
    """Ask for everything before writing anything, so that a failure leaves an earlier capture as it was."""
    contents: dict[Path, bytes] = {}
    stale: list[Path] = []
    for manager in names:
        files, folder = managers[manager].capture(), directory if manager == SLURM else directory / manager
        if manager != SLURM:
            files |= {
                TIME_FILE: time_text().encode(),
                _MEMORY_FILE: json.dumps(dict(managers.memory(manager).recall())).encode(),
            }
            files[_INDEX_FILE] = json.dumps(sorted(files)).encode()
        stale += [folder / name for name in (*files, *(_SLURM_FILES if manager == SLURM else _index(folder)))]
        contents |= {folder / name: data for name, data in files.items()}
    try:
        for path in stale:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
        for path, data in contents.items():
            # Job listings hold users' command lines, which the manager may keep from other users.
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
                file.write(data)
    except OSError as error:
        raise InputError(
            f"cannot write {error.filename or directory}: {error.strerror}; choose another folder"
        ) from None
    return list(contents)


def _index(folder: Path) -> list[str]:
    try:
        return [Path(name).name for name in msgspec.json.decode((folder / _INDEX_FILE).read_bytes(), type=list[str])]
    except (OSError, msgspec.DecodeError):
        return []


def read_site(directory: Path, hosts: Collection[Host]) -> Capture:
    """What a pass would have seen of these hosts."""
    captures = {manager: read_capture(manager, directory) for manager in managers_of(hosts) or [SLURM]}
    first = next(iter(captures.values()))
    snapshot = merge(hosts, {manager: each.snapshot for manager, each in captures.items()}, {})
    return Capture(snapshot=snapshot, taken_at=first.taken_at, utc_offset_s=first.utc_offset_s)


def read_capture(manager: str, directory: Path) -> Capture:
    """Read a folder that `clues capture` or an administrator filled."""
    if manager == SLURM:
        return slurm.read_capture(directory)
    folder = directory / manager if (directory / manager).is_dir() else directory
    with _blaming(manager):
        paths = [path for path in sorted(folder.iterdir()) if path.is_file()]
        # Notes may lie among the files of a folder that was filled by hand.
        written = _index(folder)
        paths = [path for path in paths if (path.name in written if written else _whose(path) == _family(manager))]
        if not (outputs := _outputs(paths)):
            raise InputError(f"{directory} holds no saved output of {title(manager)}; fill it with `clues capture`")
        moment = moment_of(folder, paths)[0]
        memory = Scratch(_memos(folder / _MEMORY_FILE))
        snapshot = package_of(manager).understand(outputs, memory, moment.timestamp())
    return dated(snapshot, moment)


@in_bulk()
def read_files(manager: str | None, paths: Sequence[Path]) -> Snapshot:
    """Read one folder, or any saved output. With no manager named, the files say whose they are."""
    if len(paths) == 1 and paths[0].is_dir():
        return read_capture(manager or managers_in(paths[0])[0], paths[0]).snapshot
    is_unseen = manager is None and any(path.is_fifo() for path in paths)
    with _blaming(manager or SLURM):
        manager = manager or _first_known(paths)
        if manager is None:
            problem = (
                "it is not the output of a manager that CLUES knows" if _start(paths[0]).strip() else "it is empty"
            )
            raise InputError(f"{paths[0]}: {problem}; save the output again, or name its manager with --lrms")
    if manager == SLURM:
        try:
            return slurm.read_files(paths)
        except InputError as error:
            if is_unseen:
                raise InputError(f"{error}. A pipe is taken for Slurm's; name another manager with --lrms") from None
            raise
    with _blaming(manager):
        return package_of(manager).understand(_outputs(paths), Scratch(), time.time())


def managers_in(directory: Path) -> list[str]:
    """Whose output a folder holds."""
    with _blaming(SLURM):
        paths = sorted(directory.iterdir())
        below = [path.name for path in paths if path.name in TITLES or (path / _INDEX_FILE).is_file()]
        if any(path.name in SOURCES["nodes"] + SOURCES["jobs"] for path in paths):
            return [SLURM, *below]
        if found := below or list(filter(None, [_first_known([path for path in paths if path.is_file()])])):
            return found
    raise InputError(f"{directory} holds no saved output of a manager that CLUES knows; fill it with `clues capture`")


def _first_known(paths: Sequence[Path]) -> str | None:
    if manager := next(filter(None, map(_whose, paths)), None):
        return manager
    maybe = (path.is_fifo() or path.name in _SLURM_FILES or _SLURM_SIGN.search(_start(path)) for path in paths)
    return SLURM if any(maybe) else None


def _start(path: Path) -> str:
    with path.open("rb") as file:
        return Output("", file.read(_START_BYTES)).text()


def _family(manager: str) -> str:
    return manager if manager in TITLES else "own"


def _whose(path: Path) -> str | None:
    if path.is_fifo():  # it can be read only once
        return None
    start = _start(path)
    # Slurm's listings may quote anything in a job's name or comment.
    if re.match(r'\s*(\w+(Name|Id)=|\{\s*"(meta|jobs|nodes|sinfo)"\s*:\s*[\[{])', start) and '"protocol"' not in start:
        return "pbspro" if '"pbs_version"' in start else None
    return next((manager for manager, sign in _SIGNS.items() if re.search(sign, start, re.MULTILINE)), None)


def _outputs(paths: Sequence[Path]) -> list[Output]:
    ours = (TIME_FILE, _MEMORY_FILE, _INDEX_FILE)
    return [Output(str(path), path.read_bytes()) for path in paths if path.name not in ours]


def _memos(path: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise Output(str(path), b"").garbled(str(error)) from None


@contextmanager
def _blaming(manager: str) -> Iterator[None]:
    try:
        yield
    except Garbled as error:
        raise InputError(f"{error}; save {title(manager)}'s output again, whole and unedited") from None
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
