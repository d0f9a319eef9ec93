"""Grid Engine 8.1.9, from Debian's unpacked packages, under an SGE_ROOT of the lab's own."""

import os
import subprocess
from pathlib import Path

from .mounts import make_private
from .spec import LabError

UNPACKED = Path("/opt/clues-lab/gridengine")
PROGRAMS, SHARE = UNPACKED / "lib/gridengine", UNPACKED / "share/gridengine"
QMASTER_PORT = 6444
FOREGROUND = {"SGE_ND": "1"}

_COMMANDS = "qacct qalter qconf qdel qhold qhost qmod qping qquota qrdel qrls qrstat qrsub qselect qstat qsub"
_LIMITS = [f"{kind}_{name}" for name in ("rt", "cpu", "fsize", "data", "stack", "core", "rss", "vmem") for kind in "sh"]
_ACCESS = ("user_lists", "xuser_lists", "projects", "xprojects")
_ALLOCATION_RULES = {"smp": "$pe_slots", "mpi": "$fill_up", "pairs": "2"}
_CONSUMABLES = {"gpu": "YES", "scratch": "JOB", "cad": "JOB"}


def write_root(layout, nodes):
    """Write the cell's files, and under `objects` what `configure` loads, each named for its option of qconf."""
    root, spool = layout.sge_root, layout.spool
    arch = subprocess.run([SHARE / "util/arch"], capture_output=True, text=True, check=True).stdout.strip()
    for folder in (root / "default/common", root / "objects", spool / "qmaster/job_scripts", spool / "spooldb"):
        folder.mkdir(parents=True)
    (spool / "execd").mkdir()
    for name in ("bin", "lib", "utilbin"):
        (root / name).mkdir()
        (root / name / arch).symlink_to(PROGRAMS)
    (root / "util").symlink_to(SHARE / "util")
    (root / "default/common/act_qmaster").write_text("head\n")
    (layout.etc / "system/services").write_text(f"sge_qmaster {QMASTER_PORT}/tcp\nsge_execd {QMASTER_PORT + 1}/tcp\n")
    (layout.logs / "qmaster.log").touch()
    (spool / "qmaster/messages").symlink_to(layout.logs / "qmaster.log")

    bootstrap = {"admin_user": "none", "spooling_params": spool / "spooldb", "binary_path": root / "bin"}
    bootstrap["qmaster_spool_dir"] = spool / "qmaster"
    _write(root / "default/common/bootstrap", _defaults("default-bootstrap") | bootstrap)
    configuration = {"execd_spool_dir": spool / "execd", "mailer": "/bin/true", "min_uid": 0, "min_gid": 0}
    configuration |= {"load_report_time": "00:00:02", "max_unheard": "00:00:10", "login_shells": "none"}
    _write(root / "global", _defaults("default-configuration") | configuration)
    for number, (option, settings) in enumerate(_objects(nodes)):
        _write(root / "objects" / f"{number:04}{option}", settings)


def create_cell(layout):
    """On the head, before qmaster starts."""
    # Debian's build looks for its spooling library in one place.
    if not (built_in := Path("/usr/lib/gridengine")).exists():
        make_private(built_in.parent)
        built_in.symlink_to(PROGRAMS)
    for name in (*_COMMANDS.split(), "sge_qmaster", "sge_execd"):
        Path("/usr/local/bin", name).symlink_to(PROGRAMS / name)
    _run(PROGRAMS / "spoolinit", "berkeleydb", "libspoolb", layout.spool / "spooldb", "init")
    for arguments in (
        ("configuration", layout.sge_root / "global"),
        ("complexes", SHARE / "util/resources/centry"),
        ("usersets", SHARE / "util/resources/usersets"),
        ("managers", "root"),
    ):
        _run(PROGRAMS / "spooldefaults.bin", *arguments)


def configure(layout):
    """On the head, once qmaster listens."""
    draft = layout.sge_root / "draft"
    added = [f"{name} {name} INT <= YES {kind} 0 0\n" for name, kind in _CONSUMABLES.items()]
    draft.write_text(_run("qconf", "-sc") + "".join(added))
    _run("qconf", "-Mc", draft)
    quick = {"schedule_interval": "0:0:2", "flush_submit_sec": 1, "flush_finish_sec": 1, "job_load_adjustments": "NONE"}
    _write(draft, _settings(_run("qconf", "-ssconf")) | quick)
    _run("qconf", "-Msconf", draft)
    for path in sorted((layout.sge_root / "objects").iterdir()):
        _run("qconf", path.name[4:], path)
    _run("qconf", "-mattr", "exechost", "complex_values", "cad=1", "global")
    _run("qconf", "-as", "head")
    _run("qconf", "-ao", "clues")
    _run("qconf", "-au", "alice", "arusers")


def _objects(nodes):
    for spec in nodes:
        values = ",".join(filter(None, [f"slots={spec.cpus}", spec.sge_values]))
        unset = _none("load_scaling", *_ACCESS, "usage_scaling", "report_variables")
        yield "-Ae", {"hostname": spec.name, "complex_values": values, **unset}
    yield "-Ahgrp", {"group_name": "@allhosts", "hostlist": " ".join(spec.name for spec in nodes)}
    for name, rule in _ALLOCATION_RULES.items():
        settings = {"pe_name": name, "slots": 999, "allocation_rule": rule, "urgency_slots": "min"}
        settings |= _none(*_ACCESS[:2], "start_proc_args", "stop_proc_args", "qsort_args")
        yield "-Ap", settings | dict.fromkeys(("control_slaves", "job_is_first_task", "accounting_summary"), "FALSE")
    for number, (name, limit) in enumerate({"all.q": "INFINITY", "short.q": "00:10:00"}.items()):
        yield "-Aq", _queue(nodes) | {"qname": name, "seq_no": number, "h_rt": limit}


def _queue(nodes):
    return {
        **_none("load_thresholds", "suspend_thresholds", "ckpt_list", "prolog", "epilog", "owner_list", *_ACCESS),
        **_none(*(f"{step}_method" for step in ("starter", "suspend", "resume", "terminate"))),
        **_none("subordinate_list", "complex_values", "calendar"),
        **dict.fromkeys(_LIMITS, "INFINITY"),
        **dict.fromkeys(("suspend_interval", "min_cpu_interval", "notify"), "00:05:00"),
        "hostlist": "@allhosts",
        "slots": ",".join(["1", *(f"[{spec.name}={spec.cpus}]" for spec in nodes)]),
        "pe_list": " ".join(_ALLOCATION_RULES),
        "qtype": "BATCH INTERACTIVE",
        "nsuspend": 1,
        "priority": 0,
        "processors": "UNDEFINED",
        "rerun": "FALSE",
        "tmpdir": "/var/spool/scratch",
        "shell": "/bin/sh",
        "shell_start_mode": "posix_compliant",
        "initial_state": "default",
    }


def _none(*names):
    return dict.fromkeys(names, "NONE")


def _defaults(name):
    return _settings((SHARE / name).read_text())


def _settings(text):
    lines = (line.split(None, 1) for line in text.replace("\\\n", "").splitlines())
    return {words[0]: words[1] for words in lines if len(words) == 2 and not words[0].startswith(("#", "Version"))}


def _write(path, settings):
    path.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))


def _run(*argv):
    env = os.environ | {"LD_LIBRARY_PATH": str(PROGRAMS)}
    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"{argv} exited {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout
