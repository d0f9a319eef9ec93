"""A system's power over Redfish."""

from __future__ import annotations

import base64
import contextlib
import functools
import http.client
import json
import re
import ssl
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urljoin, urlsplit

from .address import required_address, split_address
from .switch import Action, NotOfferedError, NotSentError, Power, PowerError, Switch
from .web import connection_to, tls_context

SYSTEMS = "/redfish/v1/Systems"
ADDRESS = re.compile(r"(?:(?P<scheme>https?)://)?(?P<host>[^/]*)(?P<path>.*?)/*", re.I | re.S)
PATH = re.compile(r"(/redfish(/v1(/Systems(?P<system>/[!-.0-~]+)?)?)?)?")
PORTS = {"http": 80, "https": 443}
POWER_STATES = {
    "on": Power.ON,
    "paused": Power.ON,
    "off": Power.OFF,
    "poweringon": Power.RISING,
    "poweringoff": Power.FALLING,
}
# In order of preference. Some BMCs offer a graceful shutdown only as a press of the power button.
RESET_TYPES = {
    Action.ON: ("On", "ForceOn"),
    Action.SHUTDOWN: ("GracefulShutdown", "PushPowerButton"),
    Action.CUT: ("ForceOff",),
}
BODY_LIMIT = 4 * 2**20
REDIRECT_LIMIT = 3
CHASSIS_LIMIT = 4
MOST_WATTS = 1e6
# A chassis's link, and where the watts are behind it. The first is the newer schema.
METERS: dict[str, tuple[str | int, ...]] = {
    "EnvironmentMetrics": ("PowerWatts", "Reading"),
    "Power": ("PowerControl", 0, "PowerConsumedWatts"),
}

_tls = functools.cache(tls_context)


class Redfish(Switch):
    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__()
        address = required_address(node["address"])
        parts = ADDRESS.fullmatch(address)
        path = PATH.fullmatch(parts["path"]) if parts else None
        if not parts or not path:
            raise PowerError(f"malformed address {address!r}; write host[:port] or https://host[:port]{SYSTEMS}/ID")
        scheme = (parts["scheme"] or "https").lower()
        host, port = split_address(parts["host"])
        self._origin = (scheme, host.lower(), port or PORTS[scheme])
        self._base = f"{scheme}://{f'[{host}]' if ':' in host else host}:{self._origin[2]}"
        self._named_system = path[0] if path["system"] else None
        self.label = f"the BMC at {parts['host']}"

        self._headers = {"Accept": "application/json", "OData-Version": "4.0", "Connection": "close"}
        if node["username"] or node["password"]:
            token = base64.b64encode(f"{node['username'] or ''}:{node['password'] or ''}".encode()).decode()
            self._headers["Authorization"] = f"Basic {token}"
            self.secrets = [node["password"], token]
        try:
            self._tls = _tls(node["validate_certs"], node["ca_path"] or None) if scheme == "https" else None
        except OSError as error:
            raise PowerError(f"cannot load ca_path {node['ca_path']}: {error.strerror}") from None

        self._system = self._named_system
        self._chassis: Any = None
        self._reset: Any = None
        self._reset_type = ""

    def read(self) -> Power:
        self._system = self._system or self._only_system()
        system = self._get(self._system)
        self._reset = _dig(system, "Actions", "#ComputerSystem.Reset")
        self._chassis = _dig(system, "Links", "Chassis")
        state = system.get("PowerState")
        if str(state).lower() not in POWER_STATES:
            raise PowerError(f"{self.label} reports the unknown power state {self.quote(state)}", transient=True)
        return POWER_STATES[str(state).lower()]

    def read_watts(self) -> float | None:
        for link in (self._chassis or [])[:CHASSIS_LIMIT]:
            chassis = self._follow(link)
            # An enclosure's meter counts the neighbours too.
            if len(_dig(chassis, "Links", "ComputerSystems") or []) > 1:
                continue
            for name, place in METERS.items():
                watts = _dig(self._follow(chassis.get(name)), *place)
                if type(watts) in (int, float) and 0 <= watts < MOST_WATTS:
                    return float(watts)
        return None

    def _follow(self, link: Any) -> dict[str, Any]:
        """Empty if there is no such link, or nothing behind it."""
        if isinstance(path := _dig(link, "@odata.id"), str):
            with contextlib.suppress(PowerError):
                return self._get(path)
        return {}

    def check(self, action: Action) -> None:
        if not isinstance(_dig(self._reset, "target"), str):
            raise PowerError(f"{self.label} offers no reset action on {self.quote(self._system)}")
        self._local_path(self._reset["target"])
        allowed = self._allowed_reset_types()
        usable = [name for name in RESET_TYPES[action] if not allowed or name in allowed]
        if not usable:
            raise NotOfferedError(f"{self.label} offers no {action.value}, only {self.quote(', '.join(allowed))}")
        self._reset_type = usable[0]

    def send(self, action: Action) -> str:
        self._request("POST", self._reset["target"], json.dumps({"ResetType": self._reset_type}).encode())
        return f"{action.value} sent ({self._reset_type})"

    def close(self) -> None:
        self._system = self._named_system

    def _only_system(self) -> str:
        collection = self._get(SYSTEMS)
        systems = [str(_dig(member, "@odata.id")) for member in collection.get("Members") or []]
        if not systems:
            raise PowerError(f"{self.label} lists no system", transient=True)
        if len(systems) > 1 or collection.get("Members@odata.nextLink"):
            listed = self.quote(", ".join(systems))
            raise PowerError(f"{self.label} has several systems; add the path of one to the address: {listed}")
        return systems[0]

    def _allowed_reset_types(self) -> list[str]:
        """Empty if the BMC does not say."""
        allowed = self._reset.get("ResetType@Redfish.AllowableValues")
        if not allowed and (link := self._reset.get("@Redfish.ActionInfo")):
            with contextlib.suppress(PowerError):  # only advice: the reset itself may still work
                for parameter in self._get(link).get("Parameters") or []:
                    if _dig(parameter, "Name") == "ResetType":
                        allowed = parameter.get("AllowableValues")
        return [str(name) for name in allowed or []]

    def _get(self, link: str) -> dict[str, Any]:
        document = _parse(self._request("GET", link))
        if not isinstance(document, dict):
            raise PowerError(f"{self.label} did not answer {self.quote(link)} with Redfish JSON", transient=True)
        return document

    def _request(self, method: str, link: str, body: bytes | None = None) -> bytes:
        path = self._local_path(link)
        for hop in range(REDIRECT_LIMIT + 1):
            try:
                status, location, answer = self._exchange(method, path, body)
            except NotSentError as error:
                # After a redirect, the first request did go out.
                raise (PowerError(str(error), transient=error.transient) if hop else error) from None
            if 200 <= status < 300:
                return answer
            if not location or status not in ((301, 302, 303, 307, 308) if method == "GET" else (307, 308)):
                raise self._refusal(status, path, answer)
            path = self._local_path(location, relative_to=path)
        raise PowerError(f"{self.label} redirects {self.quote(link)} too many times")

    def _local_path(self, link: str, relative_to: str = "/") -> str:
        url = urlsplit(urljoin(self._base + relative_to, link))
        if (url.scheme, (url.hostname or "").lower(), url.port or PORTS.get(url.scheme)) != self._origin:
            raise PowerError(f"{self.label} points elsewhere, to {self.quote(link)}; the login is not sent there")
        return url.path + (f"?{url.query}" if url.query else "")

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, str | None, bytes]:
        _, host, port = self._origin
        connection = connection_to(host, port, self._tls, max(0.01, self.deadline - time.monotonic()))
        with contextlib.closing(connection):
            try:
                connection.connect()
            except ssl.SSLCertVerificationError as error:
                raise NotSentError(
                    f"the certificate of {self.label} is not trusted ({error.verify_message}); "
                    "set ca_path, or validate_certs to false"
                ) from None
            except OSError as error:
                raise NotSentError(f"no answer from {self.label}: {self.quote(error)}", transient=True) from None
            try:
                content_type = {"Content-Type": "application/json"} if body else {}
                connection.request(method, path, body, {**self._headers, **content_type})
                with connection.getresponse() as response:
                    return response.status, response.getheader("Location"), response.read(BODY_LIMIT)
            except (OSError, http.client.HTTPException) as error:
                raise PowerError(f"no answer from {self.label}: {self.quote(error)}", transient=True) from None

    def _refusal(self, status: int, path: str, answer: bytes) -> PowerError:
        if status == 401:
            return PowerError(f"{self.label} refused the login: wrong username or password")
        error = _dig(_parse(answer), "error")
        reason = _dig(error, "@Message.ExtendedInfo", 0, "Message") or _dig(error, "message")
        reason = reason or http.client.responses.get(status, "no reason given")
        return PowerError(
            f"{self.label} answered {self.quote(path)} with HTTP {status}: {self.quote(reason)}",
            transient=status >= 500 or status in (408, 409, 429),
        )


def _parse(body: bytes) -> Any:
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace"))
    except ValueError:
        return None


def _dig(document: Any, *keys: str | int) -> Any:
    for key in keys:
        try:
            document = document[key]
        except (LookupError, TypeError):
            return None
    return document
