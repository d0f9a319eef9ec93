"""The forecast policy of one pool."""

from bisect import bisect_left

from msgspec import Struct, field

from clues_engine.model.watts import PowerModel
from clues_engine.power.forecast.bands import SPAN_ENDS, SPANS, bands_for
from clues_engine.power.forecast.lessons import Lessons, Question, Questions
from clues_engine.power.forecast.network import Network
from clues_engine.power.forecast.price import Price
from clues_engine.power.forecast.signals import Signals
from clues_engine.power.forecast.skill import Skill
from clues_engine.power.forecast.worth import best_spares
from clues_engine.power.policy import Advice, PoolLoad

_USUAL_IDLE_S = 1800
_JOBS_TO_START, _STEPS_TO_START = 10, 3
_MIN_REVIEW_S, _MAX_REVIEW_S = 40, 900
# A new network is asked and trained often. With every step it is a little less so.
_MIN_QUESTION_GAP_S, _MAX_QUESTION_GAP_S = 20, 120
_MAX_LESSONS_PER_STEP = 12


class Memory(Struct):
    """All that has been learned, apart from the lessons' rows."""

    signals: Signals
    network: Network = field(default_factory=Network.new)
    price: Price = field(default_factory=Price)
    questions: Questions = field(default_factory=Questions)
    asked_at: float = 0
    unlearned: tuple[int, int] = (0, 0)  # lessons, and their rows
    skill: Skill = field(default_factory=Skill)
    advice: Advice | None = None  # stands until the next event or review


class Forecast:
    def __init__(
        self,
        size: int,
        budget_s: float,
        power: PowerModel,
        memory: Memory | None = None,
        lessons: Lessons | None = None,
    ) -> None:
        self._bands, self._budget_s, self._power = bands_for(size), budget_s, power
        self.memory = memory or Memory(Signals.new(self._bands))
        self.lessons = lessons or Lessons()
        if len(self.memory.signals.needs) != self._bands.count:
            # The pool has changed size. The network, the lessons and the price hold for any.
            self.memory.signals, self.memory.questions = Signals.new(self._bands), Questions()

    def job_submitted(self, now: float, nodes: int) -> None:
        self.memory.signals.submit(now, min(bisect_left(self._bands.highs, nodes), self._bands.count - 1))
        self.memory.advice = None

    def job_placed(self, now: float, job: str, nodes: int, used: int, limit_s: float | None) -> None:
        memory = self.memory
        memory.signals.place(now, job, nodes, used, limit_s)
        memory.price.note_job(nodes)
        if memory.questions.open:
            memory.questions.placements.append((now, used))
        memory.advice = None

    def job_delayed(self, now: float, delay_s: float) -> None:
        self.memory.price.note_delay(delay_s, self._budget_s, self._power.boot_time_s)

    def job_ended(self, now: float, job: str, used: int) -> None:
        self.memory.signals.end(now, job, used, self._bands)
        self.memory.advice = None

    def end_rehearsal(self) -> None:
        """Keep what a replay has taught, and forget its jobs."""
        memory = self.memory
        memory.price, memory.questions, memory.advice = memory.price.carried_over(), Questions(), None
        memory.signals.forget_jobs()

    def is_learning(self) -> bool:
        return self.memory.price.jobs < _JOBS_TO_START or self.memory.network.steps < _STEPS_TO_START

    def is_trusted(self) -> bool:
        return not self.is_learning() and self.memory.skill.is_good()

    def advise(self, now: float, load: PoolLoad) -> Advice:
        memory = self.memory
        if memory.advice is None or not now < memory.advice.review_at <= now + _MAX_REVIEW_S:
            self._learn(now)
            memory.advice = self._advise(now, load)
        return memory.advice

    def _advise(self, now: float, load: PoolLoad) -> Advice:
        memory, free = self.memory, load.size - load.used
        if free <= 0:
            return Advice(0, _USUAL_IDLE_S, now + _MAX_REVIEW_S)
        inputs = memory.signals.inputs(now, load, self._bands, self._power.boot_time_s)
        forecast = memory.network.forecast(inputs).tolist()
        gap_s = min(_MAX_QUESTION_GAP_S, _MIN_QUESTION_GAP_S + memory.network.steps / 10)
        if not 0 <= now - memory.asked_at < gap_s:
            memory.asked_at = now
            memory.questions.open.append(Question(now, load.used, free, inputs, [row[-1] for row in forecast]))
        if not self.is_trusted():
            return Advice(
                0, _USUAL_IDLE_S * min(8, memory.price.correction()), self._review_at(now, load, at_stake=True)
            )
        price = memory.price.joules(self._budget_s, self._power)
        spares = best_spares(forecast, price, load, self._bands, self._power)
        return Advice(spares, 0, self._review_at(now, load, at_stake=spares > 0))

    def _review_at(self, now: float, load: PoolLoad, *, at_stake: bool) -> float:
        """Forecasts change ever more slowly after an event. Look more often while nodes idle, and before an end."""
        signals = self.memory.signals
        quiet_s = now - signals.last_event_at()
        wait_s = (
            min(_MAX_REVIEW_S / 2, 0.4 * quiet_s) if at_stake else min(_MAX_REVIEW_S, 2 * (_MIN_REVIEW_S + quiet_s))
        )
        return max(now + _MIN_REVIEW_S, signals.endings.review_by(now, now + wait_s, load, self._power.boot_time_s))

    def _learn(self, now: float) -> None:
        memory, boot_s = self.memory, self._power.boot_time_s
        questions = memory.questions
        if questions.open and questions.open[-1].at > now:  # the clock was set back
            questions.open, questions.placements = [], []
        while questions.open and questions.open[0].at + SPAN_ENDS[-1] * boot_s < now:
            question, outcomes = questions.answer_oldest(self._bands, boot_s)
            jobs = None if outcomes is None else outcomes[:, :SPANS].sum(axis=1)
            if not self.is_learning():
                memory.skill.judge(question.used_forecast, None if outcomes is None else outcomes[:, -1].tolist())
            memory.signals.note_needs(jobs)
            self.lessons.add(question.inputs, outcomes)
            lessons, rows = memory.unlearned = (memory.unlearned[0] + 1, memory.unlearned[1] + len(question.inputs))
            if lessons >= min(_MAX_LESSONS_PER_STEP, 1 + memory.network.steps // 4):
                memory.network.learn(*self.lessons.batch(memory.network.steps, rows), self.lessons.held())
                memory.unlearned = (0, 0)
