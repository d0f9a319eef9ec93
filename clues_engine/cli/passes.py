"""reconcile and plan."""

import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from clues_engine.cli import monitoring, options
from clues_engine.cli.output import complain, say, say_json, warn
from clues_engine.model.bulk import in_bulk
from clues_engine.model.errand import Handover
from clues_engine.model.errors import CluesError, InputError, SchedulerError
from clues_engine.model.plan import Moment, Orders, Plan, Result
from clues_engine.model.state import State
from clues_engine.model.units import parse_duration
from clues_engine.report import handover, summary
from clues_engine.site import cache
from clues_engine.site.source import Source

# A loop spends at most a fifth of its time on passes that find nothing to do, to spare a big scheduler.
_REST_FACTOR = 4


@click.command()
@options.source
@options.limit
@options.check
@options.as_json
@click.option("--watch", is_flag=True, help="Run passes until stopped. With --json, one line for each that has news.")
@click.option("--interval", default="1s", show_default=True, metavar="DURATION", help="The least pause between them.")
@click.option("--metrics-port", type=monitoring.PORT, help="With --watch: serve metrics on this loopback port.")
@click.option("-q", "--quiet", is_flag=True, help="Print errors alone, so that cron sends mail only then.")
def reconcile(
    source: Source, check: bool, as_json: bool, watch: bool, interval: str, metrics_port: int | None, quiet: bool
) -> int:
    """Run one pass: wake the nodes that are needed, and sleep the idle ones."""
    if metrics_port and not watch:
        raise InputError("--metrics-port needs --watch; from cron, use `clues metrics --output FILE`")
    interval_s = options.parsed("--interval", interval, parse_duration)
    printer = _Printer(as_json, quiet, watch)
    if not watch:
        plan, result, notes = _one_pass(source, check)
        if as_json:
            return printer.tell(plan, result, notes, check, *_follow_up(source, result))
        code = printer.tell(plan, result, notes, check)
        return max(code, printer.tell_handover(*_follow_up(source, result)))
    # A wrong inventory is refused at the start. Later, the loop outlives a bad edit.
    cache.load(source)
    if metrics_port:
        monitoring.serve(source, metrics_port)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    while not stop.is_set():
        started = time.monotonic()
        try:
            plan, result, notes = _one_pass(source, check)
        except CluesError as error:
            plan, result, notes = None, Result(errors=(str(error),)), []
        # In a loop it is no news that another pass has the lease for a moment.
        if plan or result.errors:
            printer.tell(plan, result, notes, check)
        if result.to_release or result.to_empty:
            # It takes minutes, in which other nodes must still be woken.
            threading.Thread(target=lambda left=result: printer.tell_handover(*_follow_up(source, left))).start()
        acted = plan is not None and not check and plan.actions.needing_ansible() and not result.errors
        stop.wait(max(interval_s, 0 if acted else min(60, _REST_FACTOR * (time.monotonic() - started))))
    return 0


def _one_pass(source: Source, check: bool) -> tuple[Plan | None, Result, list[str]]:
    from clues_engine.control import passes, runner
    from clues_engine.store.store import LeaseHeld

    if check:
        return *_preview(source), []
    loaded = cache.load(source)
    try:
        done = passes.run_pass(loaded.site, Orders(limit=loaded.limit), lambda work: runner.act(source, work))
    except LeaseHeld as held:
        return None, Result(), [f"{held}, so this one does nothing"]
    except SchedulerError as error:
        return None, Result(errors=(str(error),), exit_code=1), []
    return done.outlook.plan, done.result, []


def _follow_up(source: Source, result: Result) -> tuple[Handover | None, list[str]]:
    """Do the release, or the emptying of a node, that a pass has begun."""
    if not (result.to_release or result.to_empty):
        return None, []
    from clues_engine.control.errands.sending import follow_up

    try:
        done = follow_up(cache.load(source).site, source, result)
    except CluesError as error:
        return None, [str(error)]
    return done, handover.failures(done) if done else []


def _preview(source: Source) -> tuple[Plan, Result]:
    from clues_engine.control.observe import observe
    from clues_engine.store.store import Store

    loaded = cache.load(source)
    outlook = observe(loaded.site, Store.find(loaded.site.settings.state_url), Orders(limit=loaded.limit))
    blind = outlook.snapshot.blind
    return outlook.plan, Result(errors=(blind,), exit_code=1) if blind else Result()


class _Printer:
    """Tells of a pass. In a loop, what was said last time is not said again."""

    def __init__(self, as_json: bool, quiet: bool, watch: bool) -> None:
        self._as_json, self._quiet, self._watch = as_json, quiet, watch
        self._last: object = None

    def tell(
        self,
        plan: Plan | None,
        result: Result,
        notes: list[str],
        check: bool,
        done: Handover | None = None,
        failures: Sequence[str] = (),
    ) -> int:
        result = replace(result, errors=(*result.errors, *failures), exit_code=max(result.exit_code, bool(failures)))
        would = (
            ([*summary.plan_lines(plan), *summary.release_lines(plan)] if check else summary.dry_run_lines(plan))
            if plan
            else []
        )
        warnings = [*notes, *(plan.warnings if plan else ())]
        news = (plan and (plan.wake, plan.sleep, plan.open, plan.close), result, warnings)
        if self._watch and news == self._last:
            return result.exit_code
        self._last = news
        if self._as_json:
            document = summary.plan_json(plan) | summary.result_json(result) | {"warnings": warnings}
            document |= {"handover": handover.as_json(done)} if done else {}
            say_json(document, one_line=self._watch)
        elif not self._quiet:
            lines = [*summary.result_lines(result), *would]
            if self._watch:
                lines = [f"{time.strftime('%Y-%m-%dT%H:%M:%S')} {line}" for line in lines]
            say(lines or (["nothing to do"] if plan and not self._watch and not result.errors else []))
        if not self._quiet:
            warn(warnings)
        complain(*result.errors)
        return result.exit_code

    def tell_handover(self, done: Handover | None, failures: Sequence[str]) -> int:
        if done and self._as_json:
            say_json({"handover": handover.as_json(done), "errors": failures}, one_line=True)
        elif done and not self._quiet:
            say(handover.lines(done))
        complain(*failures)
        return int(bool(failures))


@click.command()
@options.source
@options.limit
@options.as_json
@options.saved("Decide from a folder that `clues capture` wrote, touching no store, scheduler or node.")
def plan(source: Source, as_json: bool, saved: Path | None) -> int:
    """Show what a pass would do now, and why. Touches nothing."""
    decided, result = _from_capture(source, saved) if saved else _preview(source)
    if as_json:
        say_json(summary.plan_json(decided))
    else:
        say([*summary.plan_lines(decided), *summary.release_lines(decided), *summary.kept_lines(decided)])
    warn(decided.warnings)
    complain(*result.errors)
    return result.exit_code


@in_bulk()
def _from_capture(source: Source, folder: Path) -> tuple[Plan, Result]:
    from clues_engine.lrms.saved import read_site
    from clues_engine.power.decide import decide

    loaded = cache.load(source)
    capture = read_site(folder, loaded.site.hosts)
    if capture.snapshot.blind:
        warn([capture.snapshot.blind])
    moment = Moment(capture.taken_at, capture.utc_offset_s)
    return decide(loaded.site, capture.snapshot, State(), moment, Orders(limit=loaded.limit)), Result()


COMMANDS = (reconcile, plan)
