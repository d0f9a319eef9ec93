"""Direct HTTP connections. http.client does nothing unasked: no proxy from the environment, no .netrc, no redirect."""

from __future__ import annotations

import http.client
import ssl
from pathlib import Path


def tls_context(validate_certs: bool, ca_path: str | None) -> ssl.SSLContext:
    """Raises OSError. `ca_path` is a file or a folder, which is trusted in place of the system's certificates."""
    if not validate_certs:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    if ca_path and Path(ca_path).is_dir():
        return ssl.create_default_context(capath=ca_path)
    return ssl.create_default_context(cafile=ca_path)


def connection_to(
    host: str, port: int | None, tls: ssl.SSLContext | None, timeout_s: float
) -> http.client.HTTPConnection:
    """It is not connected yet."""
    if tls:
        return http.client.HTTPSConnection(host, port, timeout=timeout_s, context=tls)
    return http.client.HTTPConnection(host, port, timeout=timeout_s)
