"""Every reason for a node to be awake."""

from collections.abc import Mapping
from functools import partial

from clues_engine.model.plan import Fate, Moment
from clues_engine.model.reasons import Reason
from clues_engine.model.state import Pages, Phase
from clues_engine.model.wish import Answer
from clues_engine.power import lending, vetoes
from clues_engine.power.capacity import Tier
from clues_engine.power.eligibility import overlaps
from clues_engine.power.hours import keeps_awake
from clues_engine.power.placing import Placing
from clues_engine.power.policy import Timeout
from clues_engine.power.pools import Standing, spares, standings
from clues_engine.power.view import View
from clues_engine.power.waits import Waits


class Wanting:
    """It fills in the context's ``wanted`` and ``idle_time_s``. ``known`` is what the pools have learned so far."""

    def __init__(
        self,
        views: Mapping[str, View],
        context: vetoes.Context,
        placing: Placing,
        waits: Waits,
        known: Mapping[str, Pages],
        moment: Moment,
    ) -> None:
        self._views, self._by_node = views, {view.node.name: view for view in views.values()}
        self._context, self._snapshot, self._orders = context, context.snapshot, context.orders
        self._placing, self._capacity, self._demand = placing, placing.capacity, placing.demand
        self._waits, self._known, self._moment = waits, known, moment
        self.answers: dict[str, Answer] = {}
        self.learned: dict[str, Pages] = {}
        self.policy_notes: dict[str, str] = {}

    def _want(self, node_name: str, fate: Fate) -> None:
        if (view := self._by_node.get(node_name)) and view.is_lent:
            self._context.wanted.setdefault(view.host.name, fate)

    def gather(self, for_runs: Mapping[str, Fate], pools: Mapping[str, list[View]]) -> None:
        """The most urgent first: a node keeps its first reason, and nodes are woken in this order."""
        settings, now, capacity = self._context.settings, self._moment.at, self._capacity
        self._context.wanted.update((name, vetoes.ORDERED_AWAKE) for name in self._views if name in self._orders.wake)
        for index, fate in self._demand.claims.items():
            # Slurm wakes exactly what it allocates, which beats our guess.
            if index not in capacity.self_waking or self._placing.tiers[capacity.names[index]] < Tier.ASLEEP:
                self._want(capacity.names[index], fate)
        if self._orders.wishes:
            self._grant_wishes()
        for name in filter(self._views.__contains__, for_runs):
            self._want(self._views[name].node.name, for_runs[name])
        for each in self._snapshot.reservations:
            asked = settings.wake_for_maintenance if each.maintenance else settings.wake_for_reservations
            if asked and not each.floating and overlaps(each, now, now + settings.wake_ahead_s):
                for name in each.nodes:
                    self._want(name, Fate(Reason.RESERVATION, each.name))
        for view in self._views.values():
            at_rest = view.record.phase in (Phase.AWAKE, Phase.ASLEEP, Phase.FAILED)
            if at_rest and view.host.lending and lending.is_due_for_owner(view, now, settings.wake_ahead_s):
                self._context.wanted.setdefault(view.host.name, Fate(Reason.FOR_OWNER))
        reserved = self._demand.eligibility.reserved(now, now)
        for name, pool in pools.items():
            self._follow_policy(name, pool, standings(pool, capacity, reserved, self._demand.claims))

    def _grant_wishes(self) -> None:
        from clues_engine.power.wishes import Granting

        room_for = partial(self._placing.apart, names={name: name for name in self._capacity.names})
        granting = Granting(self._snapshot, self._by_node, room_for, self._context.settings, self._moment.at)
        granting.answer(self._orders.wishes)
        self.answers = granting.answers
        for name, fate in granting.wanted.items():
            self._want(name, fate)

    def _follow_policy(self, name: str, pool: list[View], usable: list[Standing]) -> None:
        settings, context = pool[0].host.pool_settings, self._context
        advice, spare = Timeout(settings.idle_time_s, settings.spare_nodes).advice, Fate(Reason.SPARE, name)
        if settings.delay_budget_s:
            from clues_engine.power.forecast.live import consult

            pages = self._known.get(name, {})
            answer = consult(pool, usable, self._snapshot, self._demand.jobs, self._waits, pages, self._moment)
            self.learned |= {name: answer.pages} if answer.pages else {}
            self.policy_notes |= dict.fromkeys((view.host.name for view in pool), answer.note)
            advice = answer.advice
            if advice.spare_nodes > settings.spare_nodes:
                spare = Fate(Reason.FORECAST, answer.note)
        context.idle_time_s |= dict.fromkeys((view.host.name for view in pool), advice.idle_time_s)
        if keeps_awake(settings, self._moment, self._context.settings.wake_ahead_s):
            for view in pool:
                self._want(view.node.name, Fate(Reason.KEEP_AWAKE, name))
        elif (nodes := max(advice.spare_nodes, settings.spare_nodes)) or settings.spare_cpus:
            due = {view.host.name for view in pool if not vetoes.against_sleep(view, context)}
            for view in spares(usable, nodes, settings.spare_cpus, due, context.boots):
                self._want(view.node.name, spare)
