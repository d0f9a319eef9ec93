"""From site, snapshot, state and time to a plan."""

from collections import defaultdict

from msgspec.structs import replace

from clues_engine.model.cluster import Saving, Snapshot
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Actions, Fate, Moment, Orders, Plan
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power, Site
from clues_engine.model.state import Control, Mode, Phase, State
from clues_engine.model.units import format_duration
from clues_engine.power import explain, lending, runs, vetoes
from clues_engine.power.actions import Intent, to_actions
from clues_engine.power.capacity import Tier
from clues_engine.power.consolidation import node_to_empty
from clues_engine.power.draw import Headroom
from clues_engine.power.placing import Placing
from clues_engine.power.pools import pools_of
from clues_engine.power.survey import Survey
from clues_engine.power.tally import tally
from clues_engine.power.upkeep import Chore, chores, goes_on_despite
from clues_engine.power.view import View
from clues_engine.power.waits import Waits
from clues_engine.power.wanting import Wanting

_ORDERED_ASLEEP = Fate(Reason.ORDERED, "to sleep")
_NO_ORDERS = Orders()
_FAILED_BOOT_MEMORY_S = 3600
# A BMC that is dead takes a whole time-out, so routine readings are spread over several passes.
_MAX_ROUTINE_READINGS = 64


def decide(site: Site, snapshot: Snapshot, state: State, moment: Moment, orders: Orders = _NO_ORDERS) -> Plan:
    decision = _Decision(site, snapshot, state, moment, orders)
    decision.want_awake()
    decision.wake()
    decision.sleep()
    decision.open()
    decision.keep_up()
    return decision.plan()


class _Decision:
    def __init__(self, site: Site, snapshot: Snapshot, state: State, moment: Moment, orders: Orders) -> None:
        self._site, self._snapshot, self._state, self._moment, self._orders = site, snapshot, state, moment, orders
        self._survey = Survey(site, snapshot, state, orders, moment.at)
        self._views = {view.host.name: view for view in self._survey.views}
        self._by_node = {view.node.name: view for view in self._survey.views}
        self._pools = pools_of(self._survey.views)
        self._context = vetoes.Context(
            now=moment.at,
            settings=site.settings,
            snapshot=snapshot,
            orders=orders,
            control=self._control(),
            disabled=state.disabled,
            boots=state.boots,
            idle_time_s={},
            wanted={},
            runs=runs.users_by_host(orders.claims),
            call_s=max((access.timeout_s for access in site.managers.values()), default=0),
        )
        for view in self._in_phase(Phase.AWAKE) if orders.claims else ():
            if view.host.name in self._context.runs:
                view.record = replace(view.record, idle_since=moment.at)
        self._calls = runs.calls(site, state, orders.claims)
        self._chores = {name: chores(view, self._context) for name, view in self._views.items()}
        self._placing = placing = Placing(site, self._by_node, self._chores, self._context, state)
        self._tiers, self._capacity, self._demand = placing.tiers, placing.capacity, placing.demand
        self._waits = Waits(snapshot, self._demand.jobs, state, moment.at)
        self._wanting = Wanting(self._views, self._context, placing, self._waits, state.learned, moment)
        self._fates: dict[str, Fate] = {}
        self._wake: dict[str, str] = {}
        self._sleep: dict[str, str] = {}
        self._open: dict[str, str] = {}
        self._capped: set[str] = set()
        self._together: list[tuple[str, ...]] = []
        self._upkeep: dict[Chore, dict[str, str]] = defaultdict(dict)

    def _control(self) -> Control:
        """Many failed boots stop all sleeping: whatever we sleep next may not come back either."""
        control, now = self._state.control, self._moment.at
        since = max(control.since or 0, now - _FAILED_BOOT_MEMORY_S)
        # A workstation that its owner switched off says nothing about the sleep that we give.
        slept = (view for view in self._views.values() if not view.host.lending or view.record.stopped_at)
        failing = [
            view.host.name for view in slept if view.record.boot_failures and (view.record.failed_at or 0) > since
        ]
        if control.mode is Mode.RUNNING and len(failing) >= self._site.settings.max_failed_boots:
            return Control(Mode.NO_SLEEP, f"{fold(failing)} failed to boot within an hour", now)
        return control

    def _hands_off(self, view: View) -> Fate | None:
        return vetoes.hands_off(view, self._context)

    def _in_phase(self, *phases: Phase) -> list[View]:
        return [view for view in self._views.values() if view.record.phase in phases]

    def want_awake(self) -> None:
        self._wanting.gather(self._calls.wanted, self._pools)

    def wake(self) -> None:
        # Dry-run nodes have slots of their own, so that they never crowd out real ones.
        asked = sum(view.node.saving is Saving.WAKE_ASKED for view in self._in_phase(Phase.ASLEEP))
        booting = len(self._in_phase(Phase.BOOTING)) + asked
        slots = dict.fromkeys((False, True), self._site.settings.max_booting - booting)
        headroom = Headroom(self._site.energy.power_cap, self._site.hosts, self._views)
        for name, fate in self._context.wanted.items():
            view = self._views[name]
            if not self._can_wake(view):
                continue
            if refusal := self._hands_off(view):
                self._fates[name] = refusal
            elif excess := headroom.refusal(view):
                self._fates[name] = Fate(Reason.POWER_CAP, f"{excess}; {fate}")
                self._capped.add(name)
            elif slots[view.host.dry_run] <= 0:
                self._fates[name] = Fate(Reason.BOOT_LIMIT, str(fate))
            else:
                headroom.take(view)
                slots[view.host.dry_run] -= 1
                self._fates[name], self._wake[name] = fate, str(fate)

    def _can_wake(self, view: View) -> bool:
        name, phase = view.host.name, view.record.phase
        if phase is Phase.FOREIGN:
            forced = self._orders.force and name in self._orders.wake
            # A power command with no status may be a button, which would switch a running node off.
            harmless = not view.node.responding or view.host.reads_power or view.host.power is Power.WOL
            return forced and harmless and not vetoes.against_wake(view, self._context)
        if not view.is_lent:
            return phase in (Phase.ASLEEP, Phase.FAILED) and not vetoes.against_wake(view, self._context)
        if self._tiers.get(view.node.name, Tier.OPEN) < Tier.ASLEEP or {Chore.FENCE, Chore.OFFER} & {
            *self._chores[name]
        }:
            return False
        if view.follows_slurm():
            return phase is Phase.ASLEEP and view.node.saving is Saving.OFF
        # A stopping node is woken the moment that its BMC says off; without one, the scheduler must miss it first.
        return phase is not Phase.STOPPING or (view.host.reads_power and bool(self._chores[name]))

    def sleep(self) -> None:
        now = self._moment.at
        stopping = sum(view.phase_age_s(now) < view.host.stop_timeout_s for view in self._in_phase(Phase.STOPPING))
        stopping += len(self._in_phase(Phase.CLOSING))
        slots = dict.fromkeys((False, True), self._site.settings.max_stopping - stopping)
        due = []
        for view in self._in_phase(Phase.AWAKE):
            if refusal := vetoes.against_sleep(view, self._context) or self._hands_off(view):
                self._fates[view.host.name] = refusal
            elif not self._chores[view.host.name]:
                due.append(view)
            else:
                self._fates[view.host.name] = Fate(Reason.OPENING if view.is_lent else Reason.WINDING_DOWN)
        due += filter(self._sleeps_after_release, self._in_phase(Phase.RELEASED))
        watts = self._placing.watts
        for view in sorted(due, key=lambda view: (-watts.get(view.host.node_name, 0), -vetoes.idle_for_s(view, now))):
            name = view.host.name
            if slots[view.host.dry_run] <= 0:
                self._fates[name] = Fate(Reason.STOP_LIMIT)
                continue
            slots[view.host.dry_run] -= 1
            idle = Fate(Reason.IDLE, format_duration(vetoes.idle_for_s(view, now)))
            idle = idle if view.is_lent else Fate(Reason.NOT_LENT, "clues_after_release is asleep")
            self._fates[name] = _ORDERED_ASLEEP if name in self._orders.sleep else idle
            self._sleep[name] = str(self._fates[name])

    def _sleeps_after_release(self, view: View) -> bool:
        context = self._context
        is_due = view.host.name in self._orders.sleep or (
            lending.is_due_to_sleep(view, context.now) and context.control.mode is Mode.RUNNING
        )
        return is_due and not (
            self._chores[view.host.name] or self._hands_off(view) or vetoes.first(vetoes.SLEEP_SAFETY, view, context)
        )

    def open(self) -> None:
        """Open what is up, but hold a wide job's nodes until the last is, or small jobs would take them one by one."""
        for view in self._views.values():
            up = view.node.ours and view.record.phase in (Phase.READY, Phase.OPENING)
            if (up or Chore.CHECK in self._chores[view.host.name]) and view.is_lent and not self._hands_off(view):
                self._open[view.host.name] = view.record.cause
        nearly_up = set(self._open)
        for gang in self._demand.gangs.values():
            views = {index: each for index in gang.nodes if (each := self._by_node.get(self._capacity.names[index]))}
            # A node that this pass may not act on is not waited for: it might never come.
            coming = (view for view in views.values() if not view.host.dry_run and not self._hands_off(view))
            closed = [view.host.name for view in coming if view.node.ours and view.host.name not in self._capped]
            own = [views[index].host.name for index in gang.own if index in views and views[index].node.ours]
            own = [name for name in own if name not in self._orders.wake]
            if nearly_up.issuperset(closed):
                self._together.append(tuple(own))
                continue
            for name in nearly_up.intersection(own):
                del self._open[name]
                if self._views[name].record.phase is Phase.READY:
                    self._fates[name] = Fate(Reason.GATHERED, self._context.wanted[name].detail)

    def keep_up(self) -> None:
        routine = 0
        for name, todo in self._chores.items():
            view = self._views[name]
            refusal = self._hands_off(view) if todo else None
            if refusal and not goes_on_despite(refusal, view, todo):
                continue
            if view.record.phase is Phase.READY and name not in self._open:
                continue
            for chore in todo:
                if chore is Chore.READ_POWER and view.record.phase is Phase.ASLEEP:
                    routine += 1
                    if routine > _MAX_ROUTINE_READINGS or self._wake:
                        continue
                if chore is not Chore.READ_POWER or name not in self._wake:
                    self._upkeep[chore][name] = view.record.cause

    def _to_empty(self) -> dict[str, tuple[str, ...]]:
        found = node_to_empty(self._survey.views, self._context, self._capacity, self._demand.eligibility)
        return {found[0].host.name: found[1]} if found else {}

    def _unseen_to_wake(self) -> dict[str, str]:
        wanted, now = self._calls.wanted, self._moment.at
        hosts = (host for host in self._site.hosts if host.name in wanted)
        due = [host.name for host in hosts if runs.may_wake_unseen(host, self._state, self._orders, now)]
        return {name: str(wanted[name]) for name in due[: self._site.settings.max_booting]}

    def plan(self) -> Plan:
        fates, unseen = {}, self._unseen_to_wake()
        for host in self._site.hosts:
            if view := self._views.get(host.name):
                fates[host.name] = self._fates.get(host.name) or explain.resting_fate(
                    view, self._context, self._hands_off(view)
                )
            else:
                fates[host.name] = (
                    self._calls.wanted[host.name] if host.name in unseen else explain.unseen_fate(host, self._snapshot)
                )

        for name, note in self._wanting.policy_notes.items():
            if (fate := fates[name]).reason in (Reason.IDLE, Reason.NOT_IDLE_LONG_ENOUGH, Reason.NOT_NEEDED):
                fates[name] = Fate(fate.reason, f"{fate.detail}; {note}".removeprefix("; "))

        intent = Intent(
            wake=self._wake, sleep=self._sleep, open=self._open, together=self._together, upkeep=self._upkeep
        )
        actions = to_actions(intent, self._pools, self._context, self._state.metered_at)
        actions = replace(actions, wake=actions.wake | unseen)
        if not (actions.nodes() or self._snapshot.blind):
            actions = Actions(empty=self._to_empty())
        strays = tuple(node.name for node in self._snapshot.nodes if node.ours and node.name not in self._by_node)
        held_by_dry_run = [
            name
            for name in (*self._wake, *self._open)
            if self._views[name].host.dry_run and self._views[name].record.phase is not Phase.AWAKE
        ]
        return Plan(
            wake=(*self._wake, *unseen),
            sleep=tuple(self._sleep),
            open=tuple(name for name in self._open if Chore.CHECK not in self._chores[name]),
            close=tuple(self._upkeep.get(Chore.WIND_DOWN, ())),
            actions=actions,
            fates=fates,
            pools={view.host.name: name for name, pool in self._pools.items() for view in pool},
            jobs=self._demand.jobs,
            answers=self._wanting.answers,
            refused_claims=self._calls.refused,
            standings=runs.standings(self._views, (*actions.sleep, *actions.stop_again, *actions.cut), self._context),
            records={name: view.record for name, view in self._views.items()},
            entries=tuple(self._survey.entries),
            stalls=self._demand.stalls,
            learned=self._wanting.learned,
            tally=tally(self._pools, self._snapshot, self._waits, self._state.observed_at, self._moment.at),
            control=self._context.control,
            warnings=explain.warnings(fates, self._views, self._context, strays, held_by_dry_run),
            strays=strays,
        )
