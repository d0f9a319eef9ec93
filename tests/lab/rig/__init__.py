"""A real Slurm or Grid Engine cluster, with BMCs, in the namespaces of one machine. See docs/lab.md."""

from .lab import PROGRAMS, Lab
from .spec import Event, LabError, LabUnavailableError, NodeSpec, default_nodes

__all__ = ["PROGRAMS", "Event", "Lab", "LabError", "LabUnavailableError", "NodeSpec", "default_nodes"]
