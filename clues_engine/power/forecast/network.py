"""One small network for all bands. For each span it forecasts the jobs that need a band, and the share of it used."""

from math import sqrt

import numpy as np
from msgspec import Struct

from clues_engine.power.forecast.bands import SPANS, Floats
from clues_engine.power.forecast.signals import INPUTS

OUTPUTS = 2 * SPANS
_UNITS = 32
_SIZES = (INPUTS * (_UNITS + OUTPUTS), _UNITS * OUTPUTS)
_CONSTANT_INPUT = 13
_RATE = 3e-3
_AVERAGING = 0.003
_MAX_LOG = 5
_MAX_ERROR = 30


def _layers(weights: Floats) -> tuple[Floats, Floats]:
    """The first feeds the hidden units, and in its last columns the outputs directly."""
    return weights[: _SIZES[0]].reshape(INPUTS, -1), weights[_SIZES[0] :].reshape(_UNITS, OUTPUTS)


def _forward(weights: Floats, inputs: Floats) -> tuple[Floats, Floats]:
    first, second = _layers(weights)
    sums = inputs @ first
    hidden = np.maximum(sums[:, :_UNITS], 0)
    outputs = np.exp(np.minimum(hidden @ second + sums[:, _UNITS:], _MAX_LOG))
    outputs[:, SPANS:] /= 1 + outputs[:, SPANS:]
    return hidden, outputs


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
        first[_CONSTANT_INPUT, _UNITS:] = -3
        second[:] = chance.normal(0, 0.02, second.shape)
        return cls(weights, weights.copy(), np.zeros_like(weights), np.zeros_like(weights))

    def forecast(self, inputs: Floats) -> Floats:
        return _forward(self.average, inputs)[1]

    def learn(self, inputs: Floats, outcomes: Floats) -> None:
        hidden, outputs = _forward(self.weights, inputs)
        errors = outputs - outcomes
        # Bursts of jobs must not drown the rest. A weight that depends on the forecast alone keeps it unbiased.
        errors[:, :SPANS] /= np.sqrt(0.3 + outputs[:, :SPANS])
        np.clip(errors, -_MAX_ERROR, _MAX_ERROR, out=errors)
        behind = np.hstack([(errors @ _layers(self.weights)[1].T) * (hidden > 0), errors])
        slope = np.concatenate([(inputs.T @ behind).ravel(), (hidden.T @ errors).ravel()])
        self.steps += 1
        self.momentum += 0.1 * (slope - self.momentum)
        self.variance += max(0.002, 1 / self.steps) * (slope * slope - self.variance)
        rate = _RATE * (1 + 3 / (1 + self.steps / 200))
        self.weights -= rate * self.momentum / (np.sqrt(self.variance) + 1e-4)
        self.average += max(_AVERAGING, 10 / (self.steps + 9)) * (self.weights - self.average)
