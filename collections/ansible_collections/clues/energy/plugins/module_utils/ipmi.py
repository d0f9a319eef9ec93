"""Chassis power and its meter over IPMI: 2.0 through pyghmi, 1.5 through ipmitool."""

from __future__ import annotations

import functools
import hmac
import re
import socket
import sys
from collections.abc import Mapping
from typing import Any

from .address import required_address, split_address
from .program import find_program, run_program
from .switch import Action, Power, PowerError, Switch

PORT = 623
REPLY_POLL_S = 0.02
NETFN_CHASSIS, GET_CHASSIS_STATUS, CHASSIS_CONTROL = 0x00, 0x01, 0x02
NETFN_GROUP, GET_POWER_READING, DCMI = 0x2C, 0x02, 0xDC
SYSTEM_POWER = (DCMI, 0x01, 0x00, 0x00)
READING_STATE, MEASURING, NO_READING = 17, 0x40, 0xFFFF
HMAC_SHA1, NO_MATCHING_CIPHER = 0x01, 0x11
CONTROL_CODES = {Action.CUT: 0x00, Action.ON: 0x01, Action.SHUTDOWN: 0x05}
IPMITOOL_VERBS = {Action.CUT: "off", Action.ON: "on", Action.SHUTDOWN: "soft"}

# Under IPMI 1.5 a BMC ignores a request signed with a wrong password: it answers, then is silent at activation.
WRONG_LOGIN = re.compile(
    "incorrect password|unauthorized name|invalid user ?name|null user name|activate session command failed", re.I
)
ONLY_1_5 = "speaks only IPMI 1.5"
LOW_PRIVILEGE = re.compile("priv[ie]lege|invalid role", re.I)
SILENCE = re.compile(r"^(none|timeout|session no longer connected|error: unable to establish lan session)", re.I)


def ipmi_switch(node: Mapping[str, Any]) -> Switch:
    if node["interface"] not in ("lanplus", "lan"):
        raise PowerError(f"interface must be lanplus or lan, not {node['interface']!r}")
    return LanPlus(node) if node["interface"] == "lanplus" else Lan(node)


def _dcmi_watts(reply: bytes) -> float | None:
    """The current power in an answer to DCMI's Get Power Reading."""
    if len(reply) <= READING_STATE or reply[0] != DCMI or not reply[READING_STATE] & MEASURING:
        return None
    watts = int.from_bytes(reply[1:3], "little")
    return None if watts == NO_READING else watts


class _Ipmi(Switch):
    password_bytes: int

    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__()
        address = required_address(node["address"])
        self.host, port = split_address(address)
        self.port = port or PORT
        self.label = f"the BMC at {address}"
        self.username: str = node["username"] or ""
        self.password: str = node["password"] or ""
        self.secrets = [self.password]
        if len(self.username.encode()) > 16 or len(self.password.encode()) > self.password_bytes:
            raise PowerError(
                f"interface {node['interface']} allows 16 bytes of username and {self.password_bytes} of password"
            )

    def failure(self, cause: str) -> PowerError:
        if ONLY_1_5 in cause:
            return PowerError(f"{self.label} {ONLY_1_5}; set interface to lan")
        if WRONG_LOGIN.search(cause):
            return PowerError(f"{self.label} refused the login: wrong username or password")
        if LOW_PRIVILEGE.search(cause):
            return PowerError(f"{self.label} grants this user too little privilege: {self.quote(cause)}")
        if SILENCE.search(cause):
            return PowerError(f"no answer from {self.label}", transient=True)
        return PowerError(f"error from {self.label}: {self.quote(cause)}", transient=True)


@functools.cache
def _shorten_pyghmi_waits() -> None:
    """pyghmi overlooks a reply that comes before it starts to wait, and then idles for up to a second.

    All its waits are in loops that keep their own deadlines, so cutting them short changes no time-out or retry.
    The function is private: if it goes, we are only slower.
    """
    session: Any = sys.modules.get("pyghmi.ipmi.private.session")
    if wait := getattr(session, "_io_wait", None):
        session._io_wait = lambda timeout, *args, **kwargs: wait(min(timeout, REPLY_POLL_S), *args, **kwargs)


@functools.cache
def _heed_the_offered_hash() -> None:
    """Some BMCs, VirtualBMC among them, accept a request for SHA-256 and answer with SHA-1. pyghmi does not look.

    Such an answer is turned into a refusal, after which pyghmi asks for SHA-1 by itself. These names are private too.
    """
    session: Any = getattr(sys.modules.get("pyghmi.ipmi.private.session"), "Session", None)
    if on_answer := getattr(session, "_got_rmcp_response", None):

        def heed(self: Any, data: bytearray) -> Any:
            if getattr(self, "attemptedhash", None) == 256 and list(data[16:17]) == [HMAC_SHA1] and not data[1]:
                data = bytearray([data[0], NO_MATCHING_CIPHER, *data[2:]])
            return on_answer(self, data)

        session._got_rmcp_response = heed


@functools.cache
def _refuse_ipmi_1_5() -> None:
    """Offered only IPMI 1.5, pyghmi tries it and trips over its own mix of text and bytes, at times in silence."""
    if session := getattr(sys.modules.get("pyghmi.ipmi.private.session"), "Session", None):
        session._get_session_challenge = lambda self: self.onlogon({"error": ONLY_1_5})


@functools.cache
def _load_ciphers() -> None:
    """Ciphers and codecs load at their first use. Before the workers fork, that is once and not in each."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    Cipher(algorithms.AES(bytes(16)), modes.CBC(bytes(16))).encryptor()
    hmac.digest(b"", b"", "sha1")
    "localhost".encode("idna")


class LanPlus(_Ipmi):
    password_bytes = 20

    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__(node)
        # Imported before the workers fork, so that they share it, and only if some node needs it.
        try:
            from pyghmi.exceptions import IpmiException
            from pyghmi.ipmi.command import Command
        except ImportError as error:
            raise PowerError(f"interface lanplus needs the Python package pyghmi: {error}") from None
        _shorten_pyghmi_waits()
        _heed_the_offered_hash()
        _refuse_ipmi_1_5()
        _load_ciphers()
        self._connect, self._ipmi_error = Command, IpmiException
        self._bmc: Any = None

    def read(self) -> Power:
        return Power.ON if self._request(NETFN_CHASSIS, GET_CHASSIS_STATUS)[0] & 1 else Power.OFF

    def read_watts(self) -> float | None:
        return _dcmi_watts(bytes(self._request(NETFN_GROUP, GET_POWER_READING, *SYSTEM_POWER)))

    def send(self, action: Action) -> None:
        self._request(NETFN_CHASSIS, CHASSIS_CONTROL, CONTROL_CODES[action])

    def close(self) -> None:
        # A BMC has few session slots, and frees an abandoned one only after a minute or so.
        bmc, self._bmc = self._bmc, None
        if bmc is not None:
            bmc.ipmi_session.logout()

    def _request(self, netfn: int, command: int, *data: int) -> Any:
        # Raw commands, as get_power and set_power first probe the vendor, at several round trips.
        try:
            if self._bmc is None:
                # As bytes: given text, pyghmi never forgets the login, and hands the closed session out again.
                self._bmc = self._connect(self.host, self.username.encode(), self.password.encode(), self.port)
            reply = self._bmc.raw_command(netfn=netfn, command=command, data=data)
        except socket.gaierror as error:
            raise PowerError(f"cannot resolve {self.host}: {error.strerror}", transient=True) from None
        except self._ipmi_error as error:
            raise self.failure(str(error)) from None
        if "error" in reply:
            raise self.failure(reply["error"])
        return reply["data"]


class Lan(_Ipmi):
    password_bytes = 16

    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__(node)
        program = find_program("ipmitool")
        if program is None:
            raise PowerError("interface lan needs the program ipmitool; install it")
        self._argv = [program, "-I", "lan", "-H", self.host, "-p", str(self.port), "-U", self.username, "-E"]

    def read(self) -> Power:
        output = self._run("chassis", "power", "status")
        if match := re.search(r"^Chassis Power is (on|off)$", output, re.M):
            return Power(match[1])
        raise self.failure(output)

    def read_watts(self) -> float | None:
        output = self._run("raw", *map(hex, (NETFN_GROUP, GET_POWER_READING, *SYSTEM_POWER)))
        # Warnings may stand among the lines of bytes.
        return _dcmi_watts(bytes.fromhex(" ".join(re.findall(r"^(?: ?[0-9a-f]{2}\b)+$", output, re.M))))

    def send(self, action: Action) -> None:
        self._run("chassis", "power", IPMITOOL_VERBS[action])

    def _run(self, *words: str) -> str:
        # ipmitool prefers the first name, so one inherited from the caller must be overridden too.
        environment = {"IPMITOOL_PASSWORD": self.password, "IPMI_PASSWORD": self.password}
        finished = run_program([*self._argv, "-N", "2", "-R", "2", *words], environment, self.deadline)
        if finished.rc != 0:
            raise self.failure("timeout" if finished.rc is None else finished.output)
        return finished.output
