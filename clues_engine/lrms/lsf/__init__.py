"""IBM Spectrum LSF."""

from clues_engine.lrms.lsf.live import Lsf as connect
from clues_engine.lrms.lsf.snapshot import understand

__all__ = ["connect", "understand"]
