"""From site, snapshot, state and time to a plan."""

from collections import defaultdict

from clues_engine.model.cluster import Condition, Snapshot
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Actions, Fate, Moment, Orders, Plan
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power, Site
from clues_engine.model.state import Control, Mode, Pages, Phase, State
from clues_engine.model.units import format_duration
from clues_engine.power import explain, vetoes
from clues_engine.power.capacity import Capacity, Tier
from clues_engine.power.demand import Demand
from clues_engine.power.eligibility import overlaps
from clues_engine.power.hours import keeps_awake
from clues_engine.power.policy import Timeout
from clues_engine.power.pools import Standing, pools_of, spares, standings
from clues_engine.power.survey import Survey, View
from clues_engine.power.upkeep import Chore, chores

_ORDERED_AWAKE = Fate(Reason.ORDERED, "to be awake")
_ORDERED_ASLEEP = Fate(Reason.ORDERED, "to sleep")
_NO_ORDERS = Orders()
_FAILED_BOOT_MEMORY_S = 3600
# A BMC that is dead takes a whole time-out, so routine readings are spread over several passes.
_MAX_ROUTINE_READINGS = 64
_TIERS = {Phase.AWAKE: Tier.OPEN, Phase.OPENING: Tier.READY, Phase.READY: Tier.READY, Phase.BOOTING: Tier.BOOTING}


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
        self._survey = Survey(site, snapshot, state, moment.at)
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
        )
        self._chores = {name: chores(view, self._context) for name, view in self._views.items()}
        self._tiers = self._all_tiers()
        watts = {host.node_name: host.busy_watts for host in site.hosts if host.busy_watts}
        self._capacity = Capacity(snapshot, self._tiers, watts)
        self._demand = Demand(snapshot, self._capacity, site.settings, state.stalls, moment.at)
        self._fates: dict[str, Fate] = {}
        self._learned: dict[str, Pages] = {}
        self._policy_notes: dict[str, str] = {}
        self._wake: dict[str, str] = {}
        self._sleep: dict[str, str] = {}
        self._open: dict[str, str] = {}
        self._together: list[tuple[str, ...]] = []
        self._upkeep: dict[Chore, dict[str, str]] = defaultdict(dict)

    def _control(self) -> Control:
        """Many failed boots stop all sleeping: whatever we sleep next may not come back either."""
        control, now = self._state.control, self._moment.at
        since = max(control.since or 0, now - _FAILED_BOOT_MEMORY_S)
        failing = [
            name for name, v in self._views.items() if v.record.boot_failures and (v.record.failed_at or 0) > since
        ]
        if control.mode is Mode.RUNNING and len(failing) >= self._site.settings.max_failed_boots:
            return Control(Mode.NO_SLEEP, f"{fold(failing)} failed to boot within an hour", now)
        return control

    def _all_tiers(self) -> dict[str, Tier]:
        tiers = {}
        for node in self._snapshot.nodes:
            view = self._by_node.get(node.name)
            if view and view.record.phase is not Phase.FOREIGN:
                if (tier := self._tier(view)) is not None:
                    tiers[node.name] = tier
            elif not node.closed and (
                node.condition is Condition.POWER_SAVING or (node.responding and not node.condition)
            ):
                tiers[node.name] = Tier.OPEN
        return tiers

    def _tier(self, view: View) -> Tier | None:
        record, name = view.record, view.host.name
        if record.phase in _TIERS:
            return None if record.phase is not Phase.AWAKE and self._is_left_alone(view) else _TIERS[record.phase]
        if vetoes.against_wake(view, self._context) or name in self._orders.sleep or Chore.CUT in self._chores[name]:
            return None
        if record.phase is Phase.STOPPING:
            if view.phase_age_s(self._moment.at) >= view.host.stop_timeout_s:
                return None
            tier = Tier.STOPPING
        elif view.is_back():
            return None if record.phase is Phase.FAILED else Tier.BOOTING
        else:
            tier = (
                Tier.DOUBTFUL if record.phase is Phase.FAILED or record.boot_failures or record.powered else Tier.ASLEEP
            )
        return Tier.DRY_RUN if view.host.dry_run else tier

    def _is_left_alone(self, view: View) -> bool:
        """A disabled node is not touched, except to see an operator's own order through."""
        name = view.host.name
        ordered = name in self._orders.wake or name in self._orders.sleep or view.record.cause == str(_ORDERED_AWAKE)
        return name in self._state.disabled and not ordered

    def _hands_off(self, view: View) -> Fate | None:
        name, orders, control = view.host.name, self._orders, self._context.control
        if orders.limit is not None and name not in orders.limit:
            return Fate(Reason.OUTSIDE_LIMIT)
        if control.mode is Mode.PAUSED and name not in orders.wake and name not in orders.sleep:
            return Fate(Reason.PAUSED, control.note)
        return Fate(Reason.DISABLED, self._state.disabled[name]) if self._is_left_alone(view) else None

    def _want(self, node_name: str, fate: Fate) -> None:
        if view := self._by_node.get(node_name):
            self._context.wanted.setdefault(view.host.name, fate)

    def want_awake(self) -> None:
        """Gather every reason for a node to be awake, the most urgent first."""
        settings, now, capacity = self._site.settings, self._moment.at, self._capacity
        self._context.wanted.update((name, _ORDERED_AWAKE) for name in self._views if name in self._orders.wake)
        for index, fate in self._demand.claims.items():
            self._want(capacity.names[index], fate)
        for each in self._snapshot.reservations:
            asked = settings.wake_for_maintenance if each.maintenance else settings.wake_for_reservations
            if asked and not each.floating and overlaps(each, now, now + settings.wake_ahead_s):
                for name in each.nodes:
                    self._want(name, Fate(Reason.RESERVATION, each.name))
        reserved = self._demand.eligibility.reserved(now, now)
        for name, pool in self._pools.items():
            self._follow_policy(name, pool, standings(pool, capacity, reserved, self._demand.claims))

    def _follow_policy(self, name: str, pool: list[View], usable: list[Standing]) -> None:
        settings, context = pool[0].host.pool_settings, self._context
        advice, spare = Timeout(settings.idle_time_s, settings.spare_nodes).advice, Fate(Reason.SPARE, name)
        if settings.delay_budget_s:
            from clues_engine.power.forecast.live import consult

            answer = consult(
                pool, usable, self._snapshot, self._demand.jobs, self._state.learned.get(name, {}), self._moment
            )
            self._learned |= {name: answer.pages} if answer.pages else {}
            self._policy_notes |= dict.fromkeys((view.host.name for view in pool), answer.note)
            advice = answer.advice
            if advice.spare_nodes > settings.spare_nodes:
                spare = Fate(Reason.FORECAST, answer.note)
        context.idle_time_s |= dict.fromkeys((view.host.name for view in pool), advice.idle_time_s)
        if keeps_awake(settings, self._moment, self._site.settings.wake_ahead_s):
            for view in pool:
                self._want(view.node.name, Fate(Reason.KEEP_AWAKE, name))
        elif (nodes := max(advice.spare_nodes, settings.spare_nodes)) or settings.spare_cpus:
            due = {view.host.name for view in pool if not vetoes.against_sleep(view, context)}
            for view in spares(usable, nodes, settings.spare_cpus, due, context.boots):
                self._want(view.node.name, spare)

    def _in_phase(self, *phases: Phase) -> list[View]:
        return [view for view in self._views.values() if view.record.phase in phases]

    def wake(self) -> None:
        # Dry-run nodes have slots of their own, so that they never crowd out real ones.
        slots = dict.fromkeys((False, True), self._site.settings.max_booting - len(self._in_phase(Phase.BOOTING)))
        for name, fate in self._context.wanted.items():
            view = self._views[name]
            if not self._can_wake(view):
                continue
            if refusal := self._hands_off(view):
                self._fates[name] = refusal
            elif slots[view.host.dry_run] <= 0:
                self._fates[name] = Fate(Reason.BOOT_LIMIT, str(fate))
            else:
                slots[view.host.dry_run] -= 1
                self._fates[name], self._wake[name] = fate, str(fate)

    def _can_wake(self, view: View) -> bool:
        name, phase = view.host.name, view.record.phase
        if phase is Phase.FOREIGN:
            forced = self._orders.force and name in self._orders.wake
            # A power command with no status may be a button, which would switch a running node off.
            harmless = not view.node.responding or view.host.reads_power or view.host.power is Power.WOL
            return forced and harmless and not vetoes.against_wake(view, self._context)
        if self._tiers.get(view.node.name, Tier.OPEN) < Tier.ASLEEP:
            return False
        # A stopping node is woken the moment that its BMC says off; without one, the scheduler must miss it first.
        return phase is not Phase.STOPPING or (view.host.reads_power and bool(self._chores[name]))

    def sleep(self) -> None:
        now = self._moment.at
        stopping = sum(view.phase_age_s(now) < view.host.stop_timeout_s for view in self._in_phase(Phase.STOPPING))
        slots = dict.fromkeys((False, True), self._site.settings.max_stopping - stopping)
        due = []
        for view in self._in_phase(Phase.AWAKE):
            if refusal := vetoes.against_sleep(view, self._context) or self._hands_off(view):
                self._fates[view.host.name] = refusal
            else:
                due.append(view)
        for view in sorted(due, key=lambda view: (-(view.host.busy_watts or 0), -vetoes.idle_for_s(view, now))):
            name = view.host.name
            if slots[view.host.dry_run] <= 0:
                self._fates[name] = Fate(Reason.STOP_LIMIT)
                continue
            slots[view.host.dry_run] -= 1
            idle = Fate(Reason.IDLE, format_duration(vetoes.idle_for_s(view, now)))
            self._fates[name] = _ORDERED_ASLEEP if name in self._orders.sleep else idle
            self._sleep[name] = str(self._fates[name])

    def open(self) -> None:
        """Open what is up, but hold a wide job's nodes until the last is, or small jobs would take them one by one."""
        for view in self._views.values():
            up = view.node.ours and view.record.phase in (Phase.READY, Phase.OPENING)
            if (up or Chore.CHECK in self._chores[view.host.name]) and not self._hands_off(view):
                self._open[view.host.name] = view.record.cause
        nearly_up = set(self._open)
        for gang in self._demand.gangs.values():
            views = {index: each for index in gang.nodes if (each := self._by_node.get(self._capacity.names[index]))}
            # A node that this pass may not act on is not waited for: it might never come.
            coming = (view for view in views.values() if not view.host.dry_run and not self._hands_off(view))
            closed = [view.host.name for view in coming if view.node.ours]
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
            # A node that was disabled as it stopped is still seen to the end of that, which only takes looking.
            looking = todo == [Chore.READ_POWER] and view.record.phase is Phase.STOPPING
            if refusal and not (looking and refusal.reason is Reason.DISABLED):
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

    def plan(self) -> Plan:
        fates = {}
        for host in self._site.hosts:
            if view := self._views.get(host.name):
                fates[host.name] = self._fates.get(host.name) or explain.resting_fate(
                    view, self._context, self._hands_off(view)
                )
            else:
                fates[host.name] = Fate(Reason.NOT_IN_SCHEDULER if host.scheduled else Reason.NO_SCHEDULER)

        for name, note in self._policy_notes.items():
            if (fate := fates[name]).reason in (Reason.IDLE, Reason.NOT_IDLE_LONG_ENOUGH, Reason.NOT_NEEDED):
                fates[name] = Fate(fate.reason, f"{fate.detail}; {note}".removeprefix("; "))

        def for_real(causes: dict[str, str]) -> dict[str, str]:
            return {name: cause for name, cause in causes.items() if not self._views[name].host.dry_run}

        actions = Actions(
            wake=for_real(self._wake),
            sleep=for_real(self._sleep),
            open=for_real(self._open),
            together=tuple(names for names in self._together if len(names) > 1),
            **{chore.name.lower(): for_real(causes) for chore, causes in self._upkeep.items()},
        )
        strays = tuple(node.name for node in self._snapshot.nodes if node.ours and node.name not in self._by_node)
        held_by_dry_run = (self._wake.keys() | self._open.keys()) - actions.wake.keys() - actions.open.keys()
        return Plan(
            wake=tuple(self._wake),
            sleep=tuple(self._sleep),
            open=tuple(name for name in self._open if Chore.CHECK not in self._chores[name]),
            actions=actions,
            fates=fates,
            pools={view.host.name: name for name, pool in self._pools.items() for view in pool},
            jobs=self._demand.jobs,
            records={name: view.record for name, view in self._views.items()},
            entries=tuple(self._survey.entries),
            stalls=self._demand.stalls,
            learned=self._learned,
            control=self._context.control,
            warnings=explain.warnings(fates, self._views, self._context, strays, held_by_dry_run),
            strays=strays,
        )
