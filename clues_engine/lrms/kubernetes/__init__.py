"""Kubernetes, through kubectl: nodes are nodes, and pods are jobs."""

from clues_engine.lrms.kubernetes.live import Kubernetes as connect
from clues_engine.lrms.kubernetes.snapshot import understand

__all__ = ["connect", "understand"]
