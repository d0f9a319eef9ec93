"""Grid Engine, in its Sun, Son of Grid Engine, Open Grid Scheduler and Univa or Altair lines."""

from clues_engine.lrms.sge.live import GridEngine as connect
from clues_engine.lrms.sge.snapshot import understand

__all__ = ["connect", "understand"]
