"""Torque, whichever scheduler it runs with."""

from clues_engine.lrms.torque.live import Torque as connect
from clues_engine.lrms.torque.snapshot import understand

__all__ = ["connect", "understand"]
