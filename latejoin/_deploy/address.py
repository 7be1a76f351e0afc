"""Network addresses as people type them."""

import re

from latejoin_core.errors import InputError

DEFAULT_PORT = 9092
_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w-]+(?:\.[\w-]+)*))(?::(\d{1,5}))?", re.ASCII)


def split_address(address: str) -> tuple[str, int]:
    """The host and port of HOST, HOST:PORT or [IPv6]:PORT."""
    parts = _ADDRESS.fullmatch(address.strip())
    if parts is None or not 0 < (port := int(parts[3] or DEFAULT_PORT)) < 2**16:
        raise InputError(
            f"{address!r} is not an address. Write HOST or HOST:PORT, with IPv6 in brackets."
        )
    return parts[1] or parts[2], port


def full_address(address: str) -> str:
    """The same address with its port spelled out."""
    host, port = split_address(address)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
