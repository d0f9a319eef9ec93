"""Calls to OpenNebula through pyone, for the power module and for the engine's connector."""

from __future__ import annotations

import http.client
import os
import re
import socket
import ssl
import time
import xmlrpc.client
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.parsers import expat

from .switch import LINE_LIMIT, PowerError, mask
from .web import connection_to, tls_context

USUAL_URL = "http://localhost:2633/RPC2"
URL = re.compile(r"https?://[^\s@/]+(/[^\s@]*)?")
# XML allows none of these, and users can put them in a template.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_AUTHENTICATION = 0x0100
_CHUNK_BYTES = 1 << 20


class RefusedError(PowerError):
    """OpenNebula answered, and said no."""


class UnreachedError(PowerError):
    """No connection was made, so the call did not leave."""


class Client:
    """The constructor reads the login, and makes no connection. Every error is a PowerError with no secret in it."""

    def __init__(self, url: str | None, auth_file: str | None, validate_certs: bool, ca_path: str | None) -> None:
        self.url = url or os.environ.get("ONE_XMLRPC") or USUAL_URL
        self._transport = _Transport(self.url, validate_certs, ca_path)
        self._auth_file = auth_file or os.environ.get("ONE_AUTH") or str(Path.home() / ".one/one_auth")
        session = _session(self._auth_file)
        self._secret = session.partition(":")[2]
        self._server = _server_class()(self.url, session)
        # pyone's own transport waits for ever, follows redirects and proxies with the password, and expands entities.
        self._server._ServerProxy__transport = self._transport

    @property
    def host(self) -> str:
        return self._transport.host

    def call(self, method: str, *params: object, timeout_s: float) -> Any:
        """The call's value. XML is returned as text, as pyone's bindings know the elements of one release only."""
        self._transport.deadline = time.monotonic() + timeout_s
        failed = f"`{method}` failed at {self.url}"
        try:
            reply = self._server._do_request(method, self._server._cast_parms(params))
        except UnreachedError as error:
            raise UnreachedError(f"{failed}: {error}", transient=error.transient) from None
        except socket.timeout:
            raise PowerError(f"{failed}: no answer in {timeout_s:.3g} s", transient=True) from None
        except (expat.ExpatError, xmlrpc.client.ResponseError) as error:
            raise PowerError(f"{failed}: its reply is not whole XML-RPC: {self._quote(error)}") from None
        except Exception as error:  # noqa: BLE001 - pyone, http.client and xmlrpc each have their own
            raise PowerError(f"{failed}: {self._quote(error) or type(error).__name__}", transient=True) from None
        if not (isinstance(reply, list) and len(reply) >= 2 and isinstance(reply[0], bool)):
            raise PowerError(f"{failed}: its reply is not OpenNebula's")
        if not reply[0]:
            remedy = f"; check the login in {self._auth_file}" if reply[2:3] == [_AUTHENTICATION] else ""
            raise RefusedError(f"{failed}: {self._quote(reply[1])}{remedy}")
        return reply[1]

    def _quote(self, text: object) -> str:
        return " ".join(mask(str(text), [self._secret]).split())[:LINE_LIMIT]


def _server_class() -> Any:
    try:
        import pyone

        if hasattr(pyone.OneServer, "_do_request"):
            return pyone.OneServer
        # In newer releases OneServer is a factory, which the environment can turn to gRPC.
        from pyone.server_xrpc import OneServerXRPC
    except ImportError as error:
        raise PowerError(f"OpenNebula needs pyone ({error}); run `pip install 'clues-engine[opennebula]'`") from None
    return OneServerXRPC


def _session(path: str) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise PowerError(f"cannot read OpenNebula's login from {path}: {error.strerror}") from None
    text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", errors="replace")
    session = text.strip()
    if not re.fullmatch(r"[^\s:]+:[^\r\n]+", session):
        raise PowerError(f"{path} must hold one line, OpenNebula's user:password")
    return session


class _Transport:
    """One direct connection for each call, which ends at the deadline."""

    def __init__(self, url: str, validate_certs: bool, ca_path: str | None) -> None:
        try:
            parts = urlsplit(url)
            self.host, self._port = parts.hostname or "", parts.port
        except ValueError:
            self.host = ""
        if not (URL.fullmatch(url) and self.host):
            raise PowerError("OpenNebula's endpoint must be a URL with no login, such as https://one.example.org/RPC2")
        try:
            self._tls = tls_context(validate_certs, ca_path) if parts.scheme == "https" else None
        except OSError as error:
            raise PowerError(f"cannot load certificates from {ca_path}: {error.strerror}") from None
        self.deadline = 0.0

    def request(self, _host: str, handler: str, body: bytes, verbose: bool = False) -> tuple[Any, ...]:
        connection = self._connect()
        # The connection lets go of its socket once it has a response that will close it.
        wire, data = connection.sock, bytearray()
        try:
            connection.request("POST", handler, body, {"Content-Type": "text/xml"})
            wire.settimeout(self._left_s())
            with connection.getresponse() as response:
                if response.status != http.client.OK:
                    raise PowerError(f"HTTP {response.status} {response.reason}")
                while not response.isclosed() and response.length != 0:
                    wire.settimeout(self._left_s())
                    data += response.read1(_CHUNK_BYTES)
        finally:
            connection.close()
        return _values(data)

    def _left_s(self) -> float:
        if (left_s := self.deadline - time.monotonic()) <= 0:
            raise socket.timeout
        return left_s

    def _connect(self) -> http.client.HTTPConnection:
        connection = connection_to(self.host, self._port, self._tls, self._left_s())
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            problem = f"its certificate is not trusted ({error.verify_message}); give the path of its CA"
            raise UnreachedError(problem) from None
        except OSError as error:
            raise UnreachedError(f"cannot connect: {error.strerror or error}", transient=True) from None
        return connection


def _values(data: bytearray) -> tuple[Any, ...]:
    def refuse(*_: object) -> None:
        raise expat.ExpatError("it has a document type, where entities could be declared")

    values, parser = xmlrpc.client.Unmarshaller(), expat.ParserCreate()
    values.xml(None, None)  # type: ignore[arg-type]
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = values.start, values.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = values.data, refuse
    # One stray byte in a VM's name must not hide the pool.
    parser.Parse(_NOT_XML.sub("?", data.decode(errors="replace")), True)
    return values.close()
