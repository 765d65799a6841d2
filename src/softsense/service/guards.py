"""Who may talk to the service, and how much they may say."""

import os
import ssl
from hmac import compare_digest
from ipaddress import ip_address
from pathlib import Path

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softsense.errors import SettingsError
from softsense.settings.serving import ServeSettings

MAX_BODY = 4 * 2**20
_TOO_LARGE = f"The request is over {MAX_BODY // 2**20} MB. Send the readings in smaller batches."
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def read_secret(file: Path | None, variable: str) -> str | None:
    """The text of `file` if one is named, or else of an environment variable."""
    if file is None:
        return os.environ.get(variable) or None
    try:
        secret = file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise SettingsError(
            f"Cannot read {file}: {getattr(error, 'strerror', 'it is not UTF-8 text')}."
        ) from None
    if not secret:
        raise SettingsError(f"{file} is empty. Put the secret in it, on one line.")
    return secret


def is_loopback(host: str) -> bool:
    """Whether `host` can only mean this computer."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def find_token(settings: ServeSettings) -> str | None:
    """The token that requests must carry. Only loopback may go without."""
    token = read_secret(settings.token_file, "SOFTSENSE_TOKEN")
    if token is None and not is_loopback(settings.host):
        raise SettingsError(
            f"Listening on {settings.host!r} lets other computers in, so it needs a token. "
            "Set the variable SOFTSENSE_TOKEN, or serve.token_file in the config."
        )
    if token is not None and not (len(token) >= 16 and token.isascii() and token.isprintable()):
        raise SettingsError("The token must be at least 16 plain ASCII characters. Choose them at random.")
    return token


def check_certificate(settings: ServeSettings) -> None:
    """Refuse an HTTPS certificate that the web server would fail on."""
    if settings.tls_certificate:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
        except OSError as error:
            raise SettingsError(
                f"Cannot use {settings.tls_certificate} and its key for HTTPS: {error.strerror}. "
                "Both must be PEM files, and the key must have no password."
            ) from None


class Guard:
    """ASGI middleware that turns away strangers, other web pages and oversized requests."""

    def __init__(self, app: ASGIApp, token: str | None, public: frozenset[str]) -> None:
        self.app, self.public = app, public
        self.expected = token and f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(scope):
            status, detail = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            await JSONResponse({"detail": detail}, status, challenge)(scope, receive, stamped)
        else:
            await self.app(scope, counted, stamped)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self.expected:
            given = headers.get("authorization", "").encode()
            if scope["path"] not in self.public and not compare_digest(given, self.expected):
                return 401, "This service needs its token, as the header 'Authorization: Bearer TOKEN'."
        # A web page can point its own name at 127.0.0.1, and would then count as the same origin.
        elif not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
            return 403, "Without a token, address the service as localhost or 127.0.0.1."
        if scope["method"] in ("GET", "HEAD"):
            return None
        if headers.get("origin", f"//{host}").partition("//")[2] != host:
            return 403, "Requests from other web pages are refused."
        length = int(headers.get("content-length", 0))
        if length > MAX_BODY:
            return 413, _TOO_LARGE
        is_json = headers.get("content-type", "").lower().startswith("application/json")
        if (length or "transfer-encoding" in headers) and not is_json:
            return 415, "Send JSON, with the header 'Content-Type: application/json'."
        return None
