"""BMCs that speak IPMI on loopback, and switch nothing but a flag."""

import threading
from collections.abc import Iterable
from contextlib import suppress

from pyghmi.ipmi.bmc import Bmc


class LoopbackBmc(Bmc):  # type: ignore[misc]
    def __init__(self, username: str, password: str) -> None:
        super().__init__({username: password}, port=0, address="127.0.0.1")
        # pyghmi files its sessions under the port, so it must know the one that the system chose.
        self.port = self.serversocket.getsockname()[1]
        self.on = True

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def get_power_state(self) -> str:
        return "on" if self.on else "off"

    def power_on(self) -> None:
        self.on = True

    def power_shutdown(self) -> None:
        self.on = False


def _listen() -> None:
    while True:
        # pyghmi's server trips over a repeated packet for a session that it has just dropped. The client asks again.
        with suppress(AttributeError, KeyError):
            Bmc.listen()


def start_bmcs(names: Iterable[str], username: str, password: str) -> dict[str, LoopbackBmc]:
    """They answer until the process ends."""
    bmcs = {name: LoopbackBmc(username, password) for name in names}
    threading.Thread(target=_listen, daemon=True).start()
    return bmcs
