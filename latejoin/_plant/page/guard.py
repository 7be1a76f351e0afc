"""Who may use the page: whoever has its address, from the page itself or from no page at all.

The key travels in every link and form. A cookie would also go to any other port of this computer.
"""

import re
import secrets

from starlette.requests import Request

from latejoin_core.limits import MAX_BUNDLE_BYTES

READING = ("GET", "HEAD")
LARGEST_UPLOAD = MAX_BUNDLE_BYTES
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # a tunnel may change the port


class RefusedError(Exception):
    def __init__(self, status: int, headline: str, remedy: str) -> None:
        self.status = status
        self.headline = headline
        self.remedy = remedy


def admit(request: Request, key: str) -> None:
    host = request.headers.get("host", "").lower()
    if not _OWN_HOST.fullmatch(host):
        raise RefusedError(
            403,
            "The page answers only on this computer",
            "Open it as 127.0.0.1 or localhost. From another computer, use an SSH tunnel.",
        )
    if not secrets.compare_digest(request.query_params.get("key", "").encode(), key.encode()):
        raise RefusedError(
            403,
            "This address lacks the right key",
            "The key is new each time that `latejoin plant serve` starts. "
            "Open the whole address that it printed on its first line.",
        )
    if request.method in READING:
        return
    is_own_origin = request.headers.get("origin", f"http://{host}") == f"http://{host}"
    is_own_site = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (is_own_origin and is_own_site):
        raise RefusedError(
            403,
            "That form came from another site",
            "Nothing was changed. Use the forms of the plant's own page.",
        )
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or int(length) > LARGEST_UPLOAD:
        raise RefusedError(
            413 if length else 411,
            "The page takes up to 1 GB at a time" if length else "That form did not give its size",
            "Nothing was changed. Give the file to `latejoin plant` in a terminal.",
        )


def headers(nonce: str) -> dict[str, str]:
    """The browser runs only the page's own style and script, and passes the key to nobody."""
    policy = (
        "default-src 'none'",
        f"style-src 'nonce-{nonce}'",
        f"script-src 'nonce-{nonce}'",
        "img-src data:",
        "connect-src 'self'",
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
    )
    return {
        "Content-Security-Policy": "; ".join(policy),
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
