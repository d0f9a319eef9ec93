"""What is simulated: a pool of nodes, the way it is run, and its sleep policy."""

from math import inf

from msgspec import Struct

from clues_engine.model.energy import Frequencies
from clues_engine.model.errors import InputError
from clues_engine.model.watts import TAURUS, PowerModel
from clues_engine.power.policy import Policy, Timeout

USUAL_IDLE_TIME_S = 1800.0
USUAL_PASS_INTERVAL_S = 60  # cron's


class Cluster(Struct, frozen=True, kw_only=True):
    nodes: int
    cores_per_node: int = 1
    power: PowerModel = TAURUS
    speed: float = 1  # this and the next count only in a mixed replay
    frequencies: Frequencies = ()
    share_nodes: bool = False
    pass_interval_s: float | None = None  # set in drain mode alone
    max_cycles_per_day: int | None = None


class Choice(Struct, frozen=True, kw_only=True):
    """A policy and its values, as data. Those of other policies are None."""

    policy: str
    idle_time_s: float | None = None
    spare_nodes: int | None = None
    delay_budget_s: float | None = None

    def build(self, cluster: Cluster) -> Policy:
        if self.delay_budget_s is not None:
            from clues_engine.power.forecast import Forecast

            if not cluster.power.boot_time_s:
                raise InputError("the forecast looks ahead by boot times; give the power model a boot_time above 0")
            return Forecast(cluster.nodes, self.delay_budget_s, cluster.power)
        return Timeout(inf if self.idle_time_s is None else self.idle_time_s, self.spare_nodes or 0)


ALWAYS_ON = Choice(policy="always-on")


def timeout(idle_time_s: float, spare_nodes: int = 0) -> Choice:
    return Choice(policy="timeout", idle_time_s=idle_time_s, spare_nodes=spare_nodes)


def forecast(delay_budget_s: float) -> Choice:
    return Choice(policy="forecast", delay_budget_s=delay_budget_s)
