"""The site's routes. The store is open only while a request is answered."""

import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated, Literal
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from kibitzer import files
from kibitzer.analysis import marking, muting
from kibitzer.analysis.queries import QueryRunner
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.store import journal
from kibitzer.store.scope import Scope
from kibitzer.store.sync import current_store
from kibitzer.ui.address import Address
from kibitzer.ui.background import Background
from kibitzer.ui.guard import Guard
from kibitzer.ui.page import TEMPLATES, Page, error_page, where_in_force

VIEWS = ("audit", "projects", "project", "errors", "sessions", "session", "patterns", "pattern", "advice", "lessons")
_MAX_FORM_BYTES = 10_000


class _Form(Struct):
    action: Literal["mute", "unmute", "wrong", "not_wrong"]
    suggestion_type: str
    anchor: Annotated[str, Meta(pattern=r"^[\w-]*\Z")] = ""


class Site:
    def __init__(self, home: Home) -> None:
        self.guard, self._background = Guard(), Background()
        self._home = home
        # One process can have the file open only once.
        self._one_at_a_time = threading.Lock()
        routes = [
            Route("/site.js", lambda _: FileResponse(TEMPLATES / "site.js", media_type="text/javascript")),
            Route("/version", lambda _: PlainTextResponse(self._version())),
            *(Route(f"/{view}", self._show) for view in ("", *VIEWS)),
            *(Route(f"/{view}", self._act, methods=["POST"]) for view in ("", *VIEWS)),
        ]
        self.app = Starlette(
            routes=routes,
            lifespan=self._lifespan,
            middleware=[Middleware(BaseHTTPMiddleware, dispatch=self.guard.check)],
            exception_handlers=dict.fromkeys([KibitzerError, OSError, msgspec.ValidationError], self._explain),
        )

    @asynccontextmanager
    async def _lifespan(self, _app: Starlette) -> AsyncIterator[None]:
        yield
        self._background.stop()

    def _version(self) -> str:
        """Changes with anything that a page could show. It does not open the store, so pages can ask often."""
        stamps = map(files.stamp, (self._home.database, self._home.config / "config.toml"))
        return digest(sorted(journal.sizes(self._home).items()), *stamps, self._background.progress)

    @contextmanager
    def _queries(self, notes: list[str]) -> Iterator[QueryRunner]:
        with self._one_at_a_time, current_store(self._home, notes.append, patient=False) as store:
            yield QueryRunner(self._home, store, Scope(), None)

    def _show(self, request: Request) -> Response:
        address, version, notes = _address(request), self._version(), list[str]()
        with self._queries(notes) as runner:
            if "x-refresh" not in request.headers:
                self._background.backtest_if_stale(runner)
            page = Page(runner, address, self._background)
            state = {"version": version, "notes": notes, "is_backtesting": self._background.is_backtesting}
            return HTMLResponse(page.render(request.url.path[1:] or "audit", **state))

    async def _act(self, request: Request) -> Response:
        if int(request.headers.get("content-length", _MAX_FORM_BYTES + 1)) > _MAX_FORM_BYTES:
            return PlainTextResponse(f"A form needs a length, of at most {_MAX_FORM_BYTES:,} bytes.", 413)
        fields = dict(parse_qsl((await request.body()).decode(errors="replace")))
        form = msgspec.convert(fields, _Form)
        if form.action in ("mute", "unmute"):
            await run_in_threadpool(self._mute, form.suggestion_type, form.action == "mute")
        else:
            marking.mark(self._home, msgspec.convert(fields, marking.Suggestion), form.action == "wrong")
        return RedirectResponse(f"{request.url.path}?{request.url.query}#{form.anchor}", 303)

    def _mute(self, name: str, muted: bool) -> None:
        with self._queries([]) as runner:
            if not (found := where_in_force(runner, name)):
                raise KibitzerError(f"no pattern is called {name!r} any more")
        muting.set_muted(self._home, found[0], name, muted)
        self._background.end_rest()

    def _explain(self, _request: Request, error: Exception) -> Response:
        is_request_at_fault = isinstance(error, msgspec.ValidationError)
        message = f"This address is not valid: {error}" if is_request_at_fault else str(error)
        return HTMLResponse(error_page(Address(self.guard.token), message), 400 if is_request_at_fault else 503)


def _address(request: Request) -> Address:
    given = {name: value.strip() if name == "search" else value for name, value in request.query_params.items()}
    return msgspec.convert({name: value for name, value in given.items() if value}, Address, strict=False)
