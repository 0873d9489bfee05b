"""`bench view`: the history as pages, read-only and for whoever has the printed address."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from bench_history.judge.browsing import Browser, Memory
from bench_history.model.errors import BenchError, NoMatchError, listed, short_suite
from bench_history.model.options import ShowOptions
from bench_history.model.reports.pages import Filters, Paged
from bench_history.select.bases import NoBase
from bench_history.select.project import Project
from bench_history.show.web import html
from bench_history.show.web.links import ViewLinks

HOST = "127.0.0.1"
# Tried first, so that addresses outlast a restart.
USUAL_PORT = 8642
ROWS_ON_A_PAGE = 50
_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}

Page = Callable[[Browser, QueryParams], str]


class Access:
    """Every account on the machine can reach the port, so a request needs a token, or a cookie with it."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._token = secrets.token_urlsafe(24)
        self._single_use: list[str] = []
        # A browser keeps one set of cookies for all of a host's ports.
        self._cookie = f"bench-{port}"

    def address(self, *, single_use: bool = False) -> str:
        """`single_use` is for a browser's command line, which other accounts can read."""
        token = secrets.token_urlsafe(24) if single_use else self._token
        self._single_use += [token] * single_use
        return f"http://{HOST}:{self._port}/?token={token}"

    async def guard(self, request: Request, respond: RequestResponseEndpoint) -> Response:
        given = request.query_params.get("token", "")
        spent = [each for each in self._single_use if _matches(given, each)]
        self._single_use = [each for each in self._single_use if each not in spent]
        if spent or _matches(given, self._token):
            response = await respond(request)
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
            return response
        if _matches(request.cookies.get(self._cookie, ""), self._token):
            return await respond(request)
        return _problem("open the address that `bench view` printed, with its token", 403)


def _matches(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())


def listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, USUAL_PORT))
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        raise BenchError(
            f"cannot listen on port {port}: it is in use or not allowed. Choose another --port"
        ) from error


def serve(
    listener: socket.socket, access: Access, open_project: Callable[[], Project], options: ShowOptions
) -> None:
    config = uvicorn.Config(
        application(access, open_project, options),
        log_level="error",
        lifespan="off",
        timeout_graceful_shutdown=1,
    )
    uvicorn.Server(config).run([listener])


def application(access: Access, open_project: Callable[[], Project], options: ShowOptions) -> Starlette:
    """Styles and script are inside each page, so no address leads to a file."""
    memory = Memory()

    def route(path: str, page: Page) -> Route:
        def respond(request: Request) -> HTMLResponse:
            given = {name: value for name, value in request.query_params.items() if value}
            query = QueryParams({"suite": options.suite or ""} | given)
            try:
                text = open_project().answer(
                    options, lambda workspace: page(Browser(workspace, memory), query)
                )
            except BenchError as error:
                return _problem(str(error), 404 if isinstance(error, NoMatchError) else 422)
            except OSError as error:
                return _problem(f"{error.filename}: {error.strerror}. Reload the page to try again", 503)
            return HTMLResponse(text, headers=_HEADERS)

        return Route(path, respond)

    def not_served(request: Request, error: Exception) -> HTMLResponse:
        return _problem(
            "there is no such page", error.status_code if isinstance(error, HTTPException) else 404
        )

    pages = {
        "/": _runs,
        "/compare": _comparison,
        "/scenario": _scenario,
        "/trends": _trends,
        "/ranking": _ranking,
    }
    return Starlette(
        routes=[route(path, page) for path, page in pages.items()],
        middleware=[
            # Another site could otherwise point a name of its own at this machine, and read the pages.
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"], www_redirect=False),
            Middleware(BaseHTTPMiddleware, dispatch=access.guard),
        ],
        exception_handlers={HTTPException: not_served},
    )


def _runs(browser: Browser, query: QueryParams) -> str:
    if not (suites := browser.suites()):
        return html.page("empty", links=ViewLinks())
    suite = _suite(suites, query)
    return html.page(
        "runs", links=ViewLinks(suite), suites=suites, runs=browser.runs(suite, _number(query, "page") or 1)
    )


def _comparison(browser: Browser, query: QueryParams) -> str:
    if "new" not in query and not browser.suites():
        return _runs(browser, query)
    base, new = browser.pair(
        query.get("base", ""), query.get("new") or browser.newest(_suite(browser.suites(), query))
    )
    suite, filters = new.entry.info.suite, _filters(query)
    if isinstance(base, NoBase):
        return html.page(
            "no_base", links=ViewLinks(suite), run=browser.addresses.id_of(new.entry), reason=base.reason
        )
    links = ViewLinks(suite, browser.addresses.id_of(base.entry), browser.addresses.id_of(new.entry), filters)
    rows = Paged.of(browser.rows(base, new, filters), _number(query, "page") or 1, ROWS_ON_A_PAGE)
    return html.page(
        "comparison", links=links, comparison=browser.comparison(base, new), rows=rows, filters=filters
    )


def _scenario(browser: Browser, query: QueryParams) -> str:
    found, new = browser.pair(query.get("base", ""), query.get("new", "latest"))
    base = new if isinstance(found, NoBase) else found
    model, key, filters = query.get("of", ""), query.get("scenario", ""), _filters(query)
    page = browser.scenario(base, new, model, key)
    rows = browser.rows(base, new, filters)
    place = next(
        (i for i, row in enumerate(rows) if (row.model, row.scenario) == (model, page.scenario.scenario)),
        None,
    )
    links = ViewLinks(
        new.entry.info.suite, browser.addresses.id_of(base.entry), browser.addresses.id_of(new.entry), filters
    )
    list_page = (place or 0) // ROWS_ON_A_PAGE + 1
    return html.page("scenario", links=links, page=page, rows=rows, place=place, list_page=list_page)


def _trends(browser: Browser, query: QueryParams) -> str:
    if not (suites := browser.suites()):
        return _runs(browser, query)
    suite, branch, filters = _suite(suites, query), query.get("branch", ""), _filters(query)
    trends = browser.trends(suite, branch)
    flaky = [each for each in trends.flaky.noisiest_first if filters.model in ("", each.model)]
    return html.page(
        "trends",
        links=ViewLinks(suite, filters=filters, branch=branch),
        suites=suites,
        branches=browser.branches(suite),
        trends=trends,
        filters=filters,
        flaky=Paged.of(flaky, _number(query, "page") or 1, ROWS_ON_A_PAGE),
    )


def _ranking(browser: Browser, query: QueryParams) -> str:
    if not (suites := browser.suites()):
        return _runs(browser, query)
    run = browser.addresses.find(query.get("run") or browser.newest(_suite(suites, query)))
    last, id = _number(query, "last"), browser.addresses.id_of(run.entry)
    return html.page(
        "ranking",
        links=ViewLinks(run.entry.info.suite, new=id),
        suites=suites,
        rank=browser.rank(run, last),
        last=last,
    )


def _suite(suites: list[str], query: QueryParams) -> str:
    wanted = query.get("suite") or suites[0]
    for suite in suites:
        if wanted in (suite, short_suite(suite)):
            return suite
    raise NoMatchError(f"there is no suite {wanted!r}. The suites are {listed(map(short_suite, suites))}")


def _filters(query: QueryParams) -> Filters:
    return Filters(*(query.get(name, "") for name in Filters._fields))


def _number(query: QueryParams, name: str) -> int | None:
    text = query.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 9 else None


def _problem(message: str, status: int) -> HTMLResponse:
    return HTMLResponse(html.page("problem", links=ViewLinks(), message=message), status, _HEADERS)
