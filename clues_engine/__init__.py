"""The CLUES engine. Its Python modules are private: the command, the inventory and the collection are the interface."""

__version__ = "0.1.0"
