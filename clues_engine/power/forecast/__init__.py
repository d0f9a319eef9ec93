"""The forecast policy. docs/forecast.md explains the method. Importing this loads NumPy."""

from clues_engine.power.forecast.policy import Forecast

__all__ = ["Forecast"]
