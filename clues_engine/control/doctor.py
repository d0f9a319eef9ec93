"""Try the scheduler, the store, each BMC and each login that a pass will need, and say what to mend."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from ansible_collections.clues.energy.plugins.module_utils.agent.grant import RUN_AGAIN
from msgspec import Struct

from clues_engine.control.errands import frequencies
from clues_engine.control.observe import Outlook, observe
from clues_engine.control.runner import run_playbook
from clues_engine.control.work import Work
from clues_engine.lrms.managers import Managers
from clues_engine.lrms.merge import managers_of
from clues_engine.lrms.slurm import Slurm
from clues_engine.lrms.slurm.config import Config
from clues_engine.lrms.slurm.power_saving import needs_of
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import CluesError, SchedulerError
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Actions, Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.scheduler import SlurmAccess
from clues_engine.model.site import Host, Power, Site
from clues_engine.model.state import Phase, Record
from clues_engine.power.lending import OWNERS
from clues_engine.site.source import Source
from clues_engine.store.store import Store, database_at

_SUBJECTS = {"try_power": "power", "try_login": "ssh", "try_sleep": "ssh"}
_REMEDIES = {
    "try_power": "check clues_bmc_address, clues_bmc_username and clues_bmc_password, clues_vm, or the status command",
    "try_login": "check ansible_host, ansible_user, the key and known_hosts",
    "try_sleep": "it must be reachable by Ansible, with become or as the node role's account",
}
_LOOSE_TRACKERS = ("proctrack/linuxproc", "proctrack/pgid")
_SWITCH_ON = "switch it on, and run this again"


class Finding(Struct, frozen=True):
    subject: str
    ok: bool
    message: str
    nodes: tuple[str, ...] = ()


def examine(
    site: Site, source: Source, limit: Collection[str] | None, tell: Callable[[str], None]
) -> Iterator[Finding]:
    """``tell`` hears what is being waited for."""
    hosts = [host for host in site.hosts if limit is None or host.name in limit]
    yield from _inventory(hosts)
    store = None
    try:
        store = Store.find(site.settings.state_url)
        yield _store(site, store)
    except CluesError as error:
        yield Finding("store", False, str(error))
    outlook = None
    try:
        outlook = observe(site, store, Orders())
        yield from _scheduler(site, hosts, outlook)
    except SchedulerError as error:
        yield Finding("scheduler", False, str(error))
    yield from _reach(
        site,
        source,
        [host for host in hosts if (host.power is not Power.NONE or host.lending) and not host.problem],
        outlook,
        tell,
    )
    if outlook:
        awake = {name for name, record in outlook.plan.records.items() if record.phase is Phase.AWAKE}
        try:
            found = list(frequencies.examine(site, source, hosts, awake))
            yield from _together((name, "frequency", ok, message) for name, ok, message in found)
        except CluesError as error:
            yield Finding("frequency", False, str(error))


def _together(rows: Iterable[tuple[str, str, bool, str]]) -> Iterator[Finding]:
    nodes = defaultdict(list)
    for name, *finding in rows:
        nodes[tuple(finding)].append(name)
    for (subject, ok, message), names in nodes.items():
        yield Finding(str(subject), bool(ok), str(message), tuple(sorted(names)))


def _inventory(hosts: list[Host]) -> Iterator[Finding]:
    def verdict(host: Host) -> tuple[bool, str]:
        if host.problem:
            return False, host.problem
        if host.power is Power.NONE:
            return True, "clues_power is none, so never slept or woken"
        return True, "valid" + ("; clues_dry_run is on, so nothing will be touched" if host.dry_run else "")

    return _together((host.name, "inventory", *verdict(host)) for host in hosts)


def _store(site: Site, store: Store | None) -> Finding:
    database = database_at(site.settings.state_url)
    path = database.name
    if not database.is_writable():
        return Finding("store", False, f"this account cannot write {path}; run as its owner, or set clues_state_url")
    if store is None:
        return Finding("store", True, f"the first pass will create {path}")
    last = store.last_pass()
    return Finding(
        "store", True, f"{path} opens" + (f"; the last pass failed: {last.error}" if last and not last.ok else "")
    )


def _scheduler(site: Site, hosts: list[Host], outlook: Outlook) -> Iterator[Finding]:
    snapshot = outlook.snapshot
    for manager in managers_of(site.hosts):
        if manager not in snapshot.unread:
            yield from (Finding("scheduler", ok, message) for ok, message in _advice(site, manager, hosts))
    for why, names in _doubts(hosts, snapshot).items():
        yield Finding("scheduler", False, why, tuple(names))
    yield Finding(
        "scheduler", not snapshot.blind, snapshot.blind or f"{len(snapshot.nodes)} nodes and the queue can be read"
    )
    if strays := outlook.plan.strays:
        yield Finding("scheduler", False, "closed with our mark, but not managed; list it in clues_nodes again", strays)
    if absent := tuple(h.name for h in hosts if outlook.plan.fates[h.name].reason is Reason.NOT_IN_SCHEDULER):
        known = fold(node.name for node in snapshot.nodes)[:200]
        yield Finding("scheduler", False, f"no node of this name among {known}; set clues_node_name", absent)


def _advice(site: Site, manager: str, hosts: list[Host]) -> Iterator[tuple[bool, str]]:
    if not isinstance(access := site.managers[manager], SlurmAccess):
        yield from Managers(site.managers)[manager].advice()
        return
    yield from Slurm(access).advice(needs_of(site))
    if any(host.lending for host in hosts):
        yield from _releases(Slurm(access).config())


def _doubts(hosts: list[Host], snapshot: Snapshot) -> dict[str, list[str]]:
    """Hosts that never sleep because the inventory and the managers disagree on who has them."""
    blind, found = {node.name: node.blind for node in snapshot.nodes}, defaultdict(list)
    for host in hosts:
        if (why := blind.get(host.node_name)) and why not in (snapshot.blind or ""):
            found[why].append(host.name)
    return found


def _releases(config: Config) -> Iterator[tuple[bool, str]]:
    if config.get("JobRequeue") == "0":
        yield False, "With JobRequeue=0 a release ends jobs rather than requeue them; set JobRequeue=1"
    if (tracker := config.get("ProctrackType")) in _LOOSE_TRACKERS:
        risk = "Slurm can lose a job's processes, and one that also clears its environment outlasts a release"
        yield True, f"Warning: with {tracker} {risk}; prefer ProctrackType=proctrack/cgroup"


def _reach(
    site: Site, source: Source, hosts: list[Host], outlook: Outlook | None, tell: Callable[[str], None]
) -> Iterator[Finding]:
    records = outlook.plan.records if outlook else {}
    awake = {name for name, record in records.items() if record.phase is Phase.AWAKE}
    if outlook:
        up = {node.name for node in outlook.snapshot.nodes if node.is_heard()}
        awake |= {
            host.name
            for host in hosts
            if host.node_name in up and host.name in records and records[host.name].phase in OWNERS
        }
    logins = [host for host in hosts if (host.stops_itself or host.has_health_check) and not host.connects_locally]
    reachable = [host for host in logins if host.name in awake or outlook is None]
    actions = Actions(
        read_power={host.name: "" for host in hosts if host.reads_power},
        sleep={host.name: "" for host in reachable if host.stops_itself},
        check={host.name: "" for host in reachable if not host.stops_itself}
        | {h.wol_relay: "" for h in hosts if h.wol_relay},
    )
    if not_needed := tuple(host.name for host in hosts if not host.stops_itself and not host.has_health_check):
        yield Finding("ssh", True, "no login is needed", not_needed)
    if outlook:
        answering = {node.name for node in outlook.snapshot.nodes if node.responding}
        yield from _together(
            (host.name, "ssh", True, _why_not_tried(host, records.get(host.name), host.node_name in answering))
            for host in logins
            if host.name not in awake
        )
    if not actions.needing_ansible():
        return
    tell(f"trying {fold(actions.needing_ansible())}; a host that does not answer takes a time-out")
    work = Work(
        token="",
        state_url="",
        managers=site.managers,
        settings=site.settings,
        hosts={h.name: h for h in hosts},
        hostnames=outlook.hostnames(hosts) if outlook else {},
        actions=actions,
    )
    rows = []
    try:
        replies = run_playbook("_doctor.yml", source, work, actions.needing_ansible() | {hosts[0].name})
    except CluesError as error:
        yield Finding("ansible", False, str(error))
        return
    desks = {host.name for host in hosts if host.lending}
    sleepers = {host.name for host in hosts if host.sleeps_by_login}
    for reply in replies:
        for name, (ok, powered, message, answered) in reply.get("tried", {}).items():
            ok, message = _verdict(reply["step"], ok, powered, message, awake=name in awake, sleeps=name in sleepers)
            if name in desks and not answered and reply["step"] != "try_power":
                message += f". Its owner may have just switched it off; if so, {_SWITCH_ON}"
            rows.append((name, _SUBJECTS[reply["step"]], ok, message))
    yield from _together(rows)


def _why_not_tried(host: Host, record: Record | None, answers: bool) -> str:
    if not host.lending or record is None or answers:
        return "not tried, as it is not in service"
    if record.phase is Phase.FOREIGN:
        return f"not tried, as it is off; with no mark of ours in Slurm it is not woken or lent, so {_SWITCH_ON}"
    return f"not tried, as it is off or asleep; to try it, {_SWITCH_ON}"


def _verdict(step: str, ok: bool, powered: bool | None, message: str, *, awake: bool, sleeps: bool) -> tuple[bool, str]:
    if not ok:
        return False, message if message.endswith(RUN_AGAIN) else f"{message.rstrip('.')}; {_REMEDIES[step]}"
    if step != "try_power":
        rehearsed = step == "try_sleep" and sleeps
        return True, "the login works, and the node can sleep and be woken" if rehearsed else "the login works"
    if awake and not powered:
        return False, "it reads as off while the scheduler sees the node up; check that the BMC is its own"
    return True, f"it reads as {'on' if powered else 'off'}"
