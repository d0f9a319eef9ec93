"""OpenPBS and PBS Professional."""

from clues_engine.lrms.pbspro.live import Pbs as connect
from clues_engine.lrms.pbspro.snapshot import understand

__all__ = ["connect", "understand"]
