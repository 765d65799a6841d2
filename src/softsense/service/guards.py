"""Who may talk to the service, and how much they may say."""

from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 4 * 2**20
_TOO_LARGE = f"The request is over {MAX_BODY // 2**20} MB. Send the readings in smaller batches."
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


@lru_cache(16)
def is_loopback(host: str) -> bool:
    """Whether `host` can only mean this computer."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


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

        if refusal := self._refusal(scope):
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
