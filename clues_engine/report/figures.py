"""A report's figures. Every field is a JSON key, and in a row also a CSV column."""

from typing import Any

from msgspec import Struct

from clues_engine.model.ledger import Delay
from clues_engine.report.facts import NodeRow
from clues_engine.report.rates import Rates


class Sums(Struct, frozen=True, kw_only=True):
    """What the whole report, each pool and each step of time all have. Money and CO2 are None without their rate."""

    energy_kwh: float
    always_on_energy_kwh: float
    saved_kwh: float
    waste_kwh: float
    facility_energy_kwh: float
    always_on_facility_energy_kwh: float
    saved_facility_kwh: float
    cost: float | None
    always_on_cost: float | None
    saved_cost: float | None
    co2_kg: float | None
    always_on_co2_kg: float | None
    saved_co2_kg: float | None
    busy_node_s: float
    work_node_s: float
    idle_node_s: float
    booting_node_s: float
    stopping_node_s: float
    asleep_node_s: float
    unknown_node_s: float
    jobs: int
    delayed_jobs: int
    mean_boot_delay_s: float

    def node_s(self) -> float:
        changing_s = self.booting_node_s + self.stopping_node_s
        return self.busy_node_s + self.idle_node_s + changing_s + self.asleep_node_s + self.unknown_node_s


class PoolRow(Sums, frozen=True):
    pool: str


class Span(Sums, frozen=True):
    start: float
    end: float
    observed_s: float
    boots: int
    failed_boots: int
    failed_stops: int


class WattsRow(Struct, frozen=True, kw_only=True):
    pool: str
    state: str
    watts: float
    source: str  # measured or modelled
    readings: int
    nodes_read: int
    energy_kwh: float


class DelayRow(Struct, frozen=True, kw_only=True):
    above_s: float
    up_to_s: float | None
    jobs: int


class Report(Span, frozen=True, kw_only=True):
    source: str  # history or replay
    timezone: str
    step: str
    unobserved_s: float
    measured_share: float
    p95_boot_delay_s: float
    max_node_boots: int
    rates: Rates
    notes: list[str]
    replay: dict[str, Any] | None
    timeline: list[Span]
    pools: list[PoolRow]
    watts: list[WattsRow]
    delays: list[DelayRow]
    longest_delays: list[Delay]
    nodes: list[NodeRow]
