"""prime: teach the live forecast from a site's history."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clues_engine.cli import options
from clues_engine.cli.output import say, say_json
from clues_engine.model.errors import InputError
from clues_engine.model.plan import Orders
from clues_engine.model.site import Host, Site
from clues_engine.site import cache
from clues_engine.site.source import Source

if TYPE_CHECKING:
    from clues_engine.control.observe import Outlook
    from clues_engine.replay.scenario import Pool


@click.command()
@options.source
@options.as_json
@click.argument("trace", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def prime(source: Source, as_json: bool, trace: Path) -> None:
    """Teach the forecast from `sacct` output or an SWF trace, in place of what it has learned."""
    from clues_engine.control.observe import observe
    from clues_engine.control.orders import replace_learned
    from clues_engine.power.forecast import Forecast
    from clues_engine.power.forecast.storage import Watch, changed_pages
    from clues_engine.replay.scenario import Scenario
    from clues_engine.replay.trace import read_trace
    from clues_engine.store.store import Store

    site = cache.load(source).site
    if not any(host.pool_settings.delay_budget_s for host in site.hosts):
        raise InputError("no pool has the forecast policy; set clues_delay_budget")
    store = Store.require(site.settings.state_url)
    scenario = Scenario(read_trace(trace), _live_pools(site, observe(site, store, Orders())))
    learned, jobs = {}, {}
    for pool in scenario.pools:
        if budget_s := pool.choice.delay_budget_s:
            policy = Forecast(pool.cluster.nodes, budget_s, pool.cluster.power)
            jobs[pool.name] = scenario.teach(pool, policy)
            policy.end_rehearsal()
            learned[pool.name] = changed_pages(policy.memory, policy.lessons, Watch())
    replace_learned(store, {name: pages for name, pages in learned.items() if jobs[name]})
    if as_json:
        say_json({"jobs": jobs})
    else:
        say(f"pool {name}: learned from {count:,} jobs" for name, count in jobs.items())


def _live_pools(site: Site, outlook: "Outlook") -> list["Pool"]:
    from clues_engine.replay.scenario import Pool
    from clues_engine.replay.setup import USUAL_PASS_INTERVAL_S, Choice, Cluster

    cpus = {node.name: node.cpus for node in outlook.snapshot.nodes}
    members: dict[str, list[Host]] = defaultdict(list)
    for host in site.hosts:
        if name := outlook.plan.pools.get(host.name):
            members[name].append(host)
    if not members:
        raise InputError("the scheduler knows none of the inventory's nodes; run `clues doctor`")
    return [
        Pool(
            name=name,
            cluster=Cluster(
                nodes=len(hosts),
                # Some managers give a host that is off no CPUs.
                cores_per_node=next(filter(None, (cpus[host.node_name] or host.cpus for host in hosts)), 1),
                power=hosts[0].power_model,
                pass_interval_s=USUAL_PASS_INTERVAL_S,
            ),
            choice=Choice(policy=hosts[0].pool_settings.policy, delay_budget_s=hosts[0].pool_settings.delay_budget_s),
        )
        for name, hosts in members.items()
    ]


COMMANDS = (prime,)
