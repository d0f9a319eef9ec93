"""Reading what was learned in format 1, which lacks eleven inputs. Zero stands for them, and for their weights."""

import numpy as np

from clues_engine.power.forecast.lessons import ROW
from clues_engine.power.forecast.policy import Memory

_ROW_BYTES = 56
_GAP_AT, _GAP = 13, 11


def widen_rows(page: bytes) -> np.ndarray:
    rows = np.frombuffer(page, np.int8).reshape(-1, _ROW_BYTES)
    return np.frombuffer(_widen(rows).tobytes(), ROW)


def widen_memory(memory: Memory) -> None:
    memory.network.add_inputs(_GAP_AT, _GAP)
    for question in memory.questions.open:
        question.inputs = _widen(question.inputs)


def _widen(rows: np.ndarray) -> np.ndarray:
    return np.insert(rows, [_GAP_AT] * _GAP, 0, axis=1)
