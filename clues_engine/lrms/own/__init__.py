"""A site's own connector: a program, or a Python entry point, that speaks the protocol in docs/managers/own.md."""

from clues_engine.lrms.own.live import Own as connect
from clues_engine.lrms.own.reply import understand

__all__ = ["connect", "understand"]
