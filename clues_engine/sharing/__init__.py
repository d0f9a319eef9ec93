"""Load sharing: running commands on the best of the inventory's hosts. The names here are public."""

from clues_engine.model.errors import CluesError, InputError
from clues_engine.sharing.batch.results import BatchJob, Submission
from clues_engine.sharing.network import Network
from clues_engine.sharing.placer import NoHostError
from clues_engine.sharing.results import Discovery, Finished, HostInfo, HostLoad, HostLostError, Licence

__all__ = [
    "BatchJob",
    "CluesError",
    "Discovery",
    "Finished",
    "HostInfo",
    "HostLoad",
    "HostLostError",
    "InputError",
    "Licence",
    "Network",
    "NoHostError",
    "Submission",
]
