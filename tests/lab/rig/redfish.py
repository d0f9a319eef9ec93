"""One node's Redfish BMC: sushy-tools, with a driver that switches the lab node, and does so at once."""

import sys
import uuid
from pathlib import Path

import bcrypt
from sushy_tools import error
from sushy_tools.emulator import main as emulator
from sushy_tools.emulator.resources.systems import fakedriver

from .commands import call
from .spec import BMC_PASSWORD, BMC_USERNAME, Layout

REQUESTS = {
    "On": {"action": "power_on"},
    "ForceOn": {"action": "power_on"},
    "ForceOff": {"action": "cut"},
    "ForceRestart": {"action": "reset"},
    "GracefulShutdown": {"action": "ask_to_stop", "kind": "shutdown"},
    "GracefulRestart": {"action": "ask_to_stop", "kind": "reboot"},
}


def serve(layout, folder, node, address):
    class LabDriver(fakedriver.FakeDriver):
        def get_power_state(self, identity):
            self.uuid(identity)  # raises for a system that does not exist
            return "On" if call(layout.control_socket, "state", node) == "on" else "Off"

        def set_power_state(self, identity, state):
            self.uuid(identity)
            if state not in REQUESTS:
                raise error.BadRequest(f"ResetType {state} is not supported")
            call(layout.control_socket, node=node, cause="redfish", **REQUESTS[state])

    # The emulator takes no driver from outside; it looks this name up on its first request.
    fakedriver.FakeDriver = LabDriver

    users = folder / "users"
    # The fewest rounds, as every request is checked afresh.
    users.write_text(f"{BMC_USERNAME}:{bcrypt.hashpw(BMC_PASSWORD.encode(), bcrypt.gensalt(4)).decode()}\n")
    system = {"uuid": str(uuid.uuid5(uuid.NAMESPACE_DNS, node)), "name": node, "nics": []}
    emulator.app.configure(
        extra_config={
            "SUSHY_EMULATOR_FAKE_DRIVER": True,
            "SUSHY_EMULATOR_FAKE_SYSTEMS": [system],
            "SUSHY_EMULATOR_AUTH_FILE": str(users),
            "SUSHY_EMULATOR_STATE_DIR": str(folder),
        }
    )
    emulator.app.run(address, 443, ssl_context=(str(layout.bmc_certificate), str(layout.bmc_key)), load_dotenv=False)


if __name__ == "__main__":
    serve(Layout(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
