"""Who may use the site: only this machine's user, and only from the site's own pages."""

import secrets

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token is in each URL. A cookie would also be sent to every other server on this machine."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        # The browser is started with this, since other users can read a command line. It works once.
        self.ticket: str | None = secrets.token_urlsafe(24)

    async def check(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._answer_instead(request) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    def _answer_instead(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        # Any port, for a tunnel. Another name is a page that has pointed its own at this machine.
        if host.partition(":")[0].lower() not in ("127.0.0.1", "localhost"):
            return PlainTextResponse("This site answers only as 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This site answers only its own pages.", 403)
        if self.ticket and _has(request, "ticket", self.ticket):
            self.ticket = None
            return RedirectResponse(f"/?token={self.token}", 303)
        if not _has(request, "token", self.token):
            return PlainTextResponse("Open the address that `kibitzer ui` printed. It changes with each start.", 403)
        return None


def _has(request: Request, name: str, secret: str) -> bool:
    return secrets.compare_digest(request.query_params.get(name, "").encode(), secret.encode())
