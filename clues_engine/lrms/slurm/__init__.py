"""Slurm 20.02 to 26.05, live or from saved output. docs/slurm-reading.md says what is run and why."""

from clues_engine.lrms.slurm.files import read_capture, read_files
from clues_engine.lrms.slurm.live import Slurm

__all__ = ["Slurm", "read_capture", "read_files"]
