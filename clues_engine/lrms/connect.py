"""From a site's access settings to its connector."""

from clues_engine.lrms.connector import Connector
from clues_engine.model.scheduler import Access, SimulatedAccess


def connect(access: Access) -> Connector:
    if isinstance(access, SimulatedAccess):
        from clues_engine.lrms.simulated import Simulated

        return Simulated(access.path)
    from clues_engine.lrms.slurm import Slurm

    return Slurm(access)
