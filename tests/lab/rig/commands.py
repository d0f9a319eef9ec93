"""The stand-ins for systemctl, poweroff, ethtool and the like, and the line to the head that they use.

Run as `commands.py SOCKET COMMAND ARGUMENT...`. It imports only the standard library, to start quickly.
"""

import json
import os
import socket
import sys

STOPS = {"poweroff": "shutdown", "halt": "shutdown", "reboot": "reboot", "suspend": "suspend", "hibernate": "hibernate"}
CHASSIS_REQUESTS = {
    "set power 1": {"action": "power_on"},
    "set power 0": {"action": "cut"},
    "set reset 1": {"action": "reset"},
    "set shutdown 1": {"action": "ask_to_stop", "kind": "shutdown"},
}


def call(control_socket, action, node, **arguments):
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(60)
        line.connect(str(control_socket))
        line.sendall(json.dumps({"action": action, "node": node, **arguments}).encode() + b"\n")
        with line.makefile() as replies:
            reply = json.load(replies)
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply["result"]


def _which_stop(command, arguments):
    words = [argument for argument in arguments if not argument.startswith("-")]
    if command == "systemctl":
        return STOPS.get(words[0]) if len(words) == 1 else None
    if command != "shutdown":
        return STOPS[command]
    if words[:1] not in (["now"], ["+0"]):
        return None
    return "reboot" if {"-r", "--reboot"} & set(arguments) else "shutdown"


def power_command(control_socket, command, arguments):
    kind = _which_stop(command, arguments)
    if kind is None or {"--help", "--version"} & set(arguments):
        sys.exit(f"the lab's {command} does not do {' '.join(arguments)!r}")
    if os.geteuid() != 0:
        sys.exit(f"{command}: Access denied")
    if "--dry-run" not in arguments:
        call(control_socket, "ask_to_stop", socket.gethostname(), kind=kind, cause="command")


def ethtool(control_socket, arguments):
    node = socket.gethostname()
    match arguments:
        case ["eth0"]:
            print("Settings for eth0:\n\tSpeed: 1000Mb/s\n\tDuplex: Full")
            # The real one hides these from other users too, because of the SecureOn password.
            if os.geteuid() == 0:
                print(f"\tSupports Wake-on: g\n\tWake-on: {call(control_socket, 'wake_on', node)}")
            print("\tLink detected: yes")
        case ["lo"]:
            print("Settings for lo:\n\tLink detected: yes")
        case ["-s" | "--change", "eth0", "wol", "g" | "d" as mode]:
            if os.geteuid() != 0:
                sys.exit("netlink error: Operation not permitted")
            call(control_socket, "wake_on", node, mode=mode)
        case _:
            sys.exit(f"the lab's ethtool has only eth0, and does not do {' '.join(arguments)!r}")


def chassis(control_socket, node, *words):
    """What ipmi_sim calls to switch its machine."""
    if words == ("get", "boot"):
        print("boot:default")
    elif request := CHASSIS_REQUESTS.get(" ".join(words)):
        call(control_socket, node=node, cause="ipmi", **request)
    else:
        sys.exit(f"the lab's chassis does not do {' '.join(words)!r}")


def main(control_socket, command, *arguments):
    try:
        if command == "ethtool":
            ethtool(control_socket, arguments)
        elif command == "chassis":
            chassis(control_socket, *arguments)
        else:
            power_command(control_socket, command, arguments)
    except RuntimeError as error:
        sys.exit(f"{command}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
