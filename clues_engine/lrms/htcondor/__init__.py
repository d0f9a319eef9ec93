"""HTCondor: machines are nodes, whatever slots they are divided into."""

from clues_engine.lrms.htcondor.live import HTCondor as connect
from clues_engine.lrms.htcondor.snapshot import understand

__all__ = ["connect", "understand"]
