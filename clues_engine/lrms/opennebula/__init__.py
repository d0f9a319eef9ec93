"""OpenNebula: its hosts are nodes, and its virtual machines are jobs."""

from clues_engine.lrms.opennebula.live import OpenNebula as connect
from clues_engine.lrms.opennebula.snapshot import understand

__all__ = ["connect", "understand"]
