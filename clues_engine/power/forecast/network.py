"""One small network for all bands. For each span it forecasts the jobs that need a band, and the share of it used."""

from math import sqrt

import numpy as np
from msgspec import Struct

from clues_engine.power.forecast.bands import SPANS, Floats
from clues_engine.power.forecast.signals import CONSTANT_INPUT, INPUTS

OUTPUTS = 2 * SPANS
_UNITS = 32
_SIZES = (INPUTS * (_UNITS + OUTPUTS), _UNITS * OUTPUTS)
_RATE = 3e-3
_AVERAGING = 0.003
# NumPy takes longer over a Python number than over a forecast's few rows.
_ZERO, _ONE, _MAX_LOG = (np.array(each, np.float32) for each in (0, 1, 5))
_IS_SHARE = np.array([0] * SPANS + [1] * SPANS, np.float32)
_MAX_ERROR = 50
# Few lessons are soon learned by heart, so the weights decay, and the faster the fewer rows there are.
_DECAY, _FEW_ROWS = 5, 1000


def _layers(weights: Floats) -> tuple[Floats, Floats]:
    """The first feeds the hidden units, and in its last columns the outputs directly."""
    return weights[: _SIZES[0]].reshape(INPUTS, -1), weights[_SIZES[0] :].reshape(_UNITS, OUTPUTS)


def _forward(weights: Floats, inputs: Floats) -> tuple[Floats, Floats]:
    first, second = _layers(weights)
    sums = inputs.dot(first)
    hidden = np.maximum(sums[:, :_UNITS], _ZERO)
    outputs = np.exp(np.minimum(hidden.dot(second) + sums[:, _UNITS:], _MAX_LOG))
    return hidden, outputs / (outputs * _IS_SHARE + _ONE)


class Network(Struct):
    """Poisson and logistic regression, trained by Adam. Forecasts use a running average of the weights."""

    weights: np.ndarray
    average: np.ndarray
    momentum: np.ndarray
    variance: np.ndarray
    steps: int = 0

    @classmethod
    def new(cls) -> "Network":
        chance = np.random.default_rng(0)
        weights = np.zeros(sum(_SIZES), np.float32)
        first, second = _layers(weights)
        first[:, :_UNITS] = chance.normal(0, 1 / sqrt(INPUTS), (INPUTS, _UNITS))
        first[CONSTANT_INPUT, _UNITS:] = -3
        second[:] = chance.normal(0, 0.02, second.shape)
        return cls(weights, weights.copy(), np.zeros_like(weights), np.zeros_like(weights))

    def add_inputs(self, before: int, count: int) -> None:
        """Make room for inputs that it was not trained with. They change no forecast until it learns from them."""
        at, zeros = before * (_UNITS + OUTPUTS), np.zeros(count * (_UNITS + OUTPUTS), np.float32)
        self.weights, self.average, self.momentum = (
            np.insert(each, at, zeros) for each in (self.weights, self.average, self.momentum)
        )
        self.variance = np.insert(self.variance, at, zeros + self.variance.mean())

    def is_sound(self) -> bool:
        arrays = (self.weights, self.average, self.momentum, self.variance)
        return all(each.shape == (sum(_SIZES),) and np.isfinite(each).all() for each in arrays)

    def forecast(self, inputs: Floats) -> Floats:
        return _forward(self.average, inputs)[1]

    def learn(self, inputs: Floats, outcomes: Floats, rows_held: int) -> None:
        hidden, outputs = _forward(self.weights, inputs)
        errors = outputs - outcomes
        # Decisions turn on low rates, which bursts must not drown. Weighing by the forecast alone adds no bias.
        errors[:, :SPANS] /= 0.2 + 2 * outputs[:, :SPANS]
        np.clip(errors, -_MAX_ERROR, _MAX_ERROR, out=errors)
        behind = np.hstack([(errors @ _layers(self.weights)[1].T) * (hidden > 0), errors])
        slope = np.concatenate([(inputs.T @ behind).ravel(), (hidden.T @ errors).ravel()])
        self.steps += 1
        self.momentum += 0.1 * (slope - self.momentum)
        self.variance += max(0.002, 1 / self.steps) * (slope * slope - self.variance)
        rate = _RATE * (1 + 5 / (1 + self.steps / 200))
        self.weights -= rate * self.momentum / (np.sqrt(self.variance) + 1e-4)
        biases = _layers(self.weights)[0][CONSTANT_INPUT, _UNITS:]
        undecayed = biases.copy()
        self.weights *= 1 - rate * _DECAY / (1 + rows_held / _FEW_ROWS)
        biases[:] = undecayed
        self.average += max(_AVERAGING, 20 / (self.steps + 19)) * (self.weights - self.average)
