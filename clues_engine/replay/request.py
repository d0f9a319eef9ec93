"""From what a user asked for on the command line to a scenario."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.site import Host, PoolSettings, Site
from clues_engine.model.watts import TAURUS, PowerModel
from clues_engine.replay import setup
from clues_engine.replay.jobs import Trace
from clues_engine.replay.power_file import read_power_model
from clues_engine.replay.scenario import Pool, Scenario
from clues_engine.replay.setup import Choice, Cluster
from clues_engine.replay.trace import read_trace


class Request(Struct, frozen=True, kw_only=True):
    """The options that describe the cluster. What is None comes from the inventory, or else from the trace."""

    nodes: int | None
    cores_per_node: int | None
    power_model: str | None
    share_nodes: bool
    mode: str
    pass_interval_s: float | None
    max_cycles_per_day: int | None


def choose(
    policy: str | None, idle_time_s: float | None, spare_nodes: int | None, delay_budget_s: float | None
) -> Choice | None:
    """The policy that the options name or imply, if any."""
    owners = {
        "--idle-time": (idle_time_s, "timeout"),
        "--spare-nodes": (spare_nodes, "timeout"),
        "--delay-budget": (delay_budget_s, "forecast"),
    }
    cause = f"--policy {policy}"
    for option, (value, owner) in owners.items():
        if value is not None and policy is None:
            policy, cause = owner, option
        elif value is not None and policy != owner:
            raise InputError(f"{option} belongs to the {owner} policy and does not go with {cause}; drop one of them")
    if policy == "forecast":
        if not delay_budget_s:
            raise InputError("the forecast policy needs a mean boot delay above zero, such as --delay-budget 30s")
        return setup.forecast(delay_budget_s)
    if policy == "timeout":
        return setup.timeout(setup.USUAL_IDLE_TIME_S if idle_time_s is None else idle_time_s, spare_nodes or 0)
    return setup.ALWAYS_ON if policy else None


def prepare(path: Path, request: Request, site: Site | None, choice: Choice | None = None) -> Scenario:
    return Scenario(*read_with_pools(path, request, site, choice))


def read_with_pools(
    path: Path, request: Request, site: Site | None, choice: Choice | None, *, is_mixed: bool = False
) -> tuple[Trace, list[Pool]]:
    """The options are checked before the trace is read, which can take a while."""
    if request.pass_interval_s is not None and request.mode != "drain":
        raise InputError("--pass-interval has a meaning only in drain mode; add --mode drain")
    if request.pass_interval_s is not None and request.pass_interval_s < 1:
        raise InputError("--pass-interval is below a second; give 1s or more")
    if site and request.nodes:
        raise InputError("the inventory already says how many nodes there are; drop --nodes or -i")
    power = read_power_model(request.power_model) if request.power_model else None
    trace = read_trace(path)
    if site:
        return trace, [_pool(*each, request, trace, power, choice) for each in _pools_of(site, is_mixed).items()]
    cores = request.cores_per_node or trace.cores_per_node
    nodes = request.nodes or (-(-trace.cpus // cores) if trace.cpus else trace.nodes)
    if not nodes:
        raise InputError(f"{path} does not say how large its cluster is; give --nodes, or an inventory with -i")
    if nodes > MAX_NODES:
        raise InputError(f"{path} is of {nodes:,} nodes, above {MAX_NODES:,}; give --nodes or --cores-per-node")
    cluster = _cluster(request, nodes, cores, power or TAURUS, None)
    pool = Pool(name="all", cluster=cluster, choice=choice or setup.timeout(setup.USUAL_IDLE_TIME_S))
    return trace, [pool]


def _cluster(request: Request, nodes: int, cores: int, power: PowerModel, max_cycles: int | None) -> Cluster:
    return Cluster(
        nodes=nodes,
        cores_per_node=cores,
        power=power,
        share_nodes=request.share_nodes,
        pass_interval_s=request.pass_interval_s or setup.USUAL_PASS_INTERVAL_S if request.mode == "drain" else None,
        max_cycles_per_day=request.max_cycles_per_day or max_cycles,
    )


def _pools_of(site: Site, by_class: bool) -> dict[str, list[Host]]:
    """As in a live pass, but with no scheduler to ask for a host's queues and shape."""
    groups: dict[Hashable, list[Host]] = defaultdict(list)
    for host in site.hosts:
        shape = host.cpus, host.pool_settings, host.power_model
        if by_class:
            groups[host.pool, shape, host.share.cpu_factor, host.frequencies].append(host)
        elif host.scheduled:
            groups[host.pool or shape].append(host)
    if not groups:
        raise InputError("no host of the inventory has a scheduler; set clues_lrms, or give --nodes in place of -i")
    splits = Counter(hosts[0].pool for hosts in groups.values())
    return {
        hosts[0].pool if hosts[0].pool and splits[hosts[0].pool] == 1 else f"like-{hosts[0].name}": hosts
        for hosts in groups.values()
    }


def _pool(
    name: str, hosts: list[Host], request: Request, trace: Trace, power: PowerModel | None, choice: Choice | None
) -> Pool:
    first = hosts[0]
    cores = request.cores_per_node or first.cpus or trace.cores_per_node
    cluster = _cluster(request, len(hosts), cores, power or first.power_model, first.pool_settings.max_cycles_per_day)
    cluster = replace(cluster, speed=first.share.cpu_factor, frequencies=() if power else first.frequencies)
    names = tuple(host.name for host in hosts)
    return Pool(name=name, cluster=cluster, choice=choice or _own_choice(first.pool_settings), hosts=names)


def _own_choice(settings: PoolSettings) -> Choice:
    if settings.delay_budget_s is not None:
        return setup.forecast(settings.delay_budget_s)
    return setup.timeout(settings.idle_time_s, settings.spare_nodes)
