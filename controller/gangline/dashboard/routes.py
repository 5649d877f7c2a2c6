"""The page and its private JSON routes."""

import logging

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from gangline.dashboard.address import Address
from gangline.dashboard.answers import Answers, Busy
from gangline.reports.page import Page, assets

# A request for news is answered by then, so that the page can tell that we are still here.
_POLL_SECONDS = 1
_FIRST_PAGE_SECONDS = 3
# A browser sends the cookies of every other program on localhost too, whatever its port.
_MAX_HEADER_BYTES = 2**16
_OTHER_SITES = ("same-site", "cross-site")
_OWN_ASSETS = ("dashboard.css", "view.js", "lists.js", "detail.js", "overview.js", "dashboard.js")


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets its 400, and is not worth a traceback in the terminal."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def application(answers: Answers, address: Address) -> web.Application:
    shared = assets("gangline.reports", "map.css", "map.js")
    page = Page("dashboard", [*shared, *assets("gangline.dashboard", *_OWN_ASSETS)], live=True)

    @web.middleware
    async def refuse_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not address.accepts(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="This is not one of my host names. See --allow-host.\n")
        # Another site may link to the page, but may not set the engine to work.
        if request.path != "/" and request.headers.get("Sec-Fetch-Site") in _OTHER_SITES:
            raise web.HTTPForbidden(text="Only the dashboard's own page may ask for this.\n")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(
            {
                "Content-Security-Policy": f"{page.policy}; frame-ancestors 'none'",
                "Cache-Control": "no-store",
                "Cross-Origin-Resource-Policy": "same-origin",
                "Referrer-Policy": "no-referrer",
                "X-Content-Type-Options": "nosniff",
            }
        )

    async def index(_: web.Request) -> web.Response:
        first = await answers.update({}, _FIRST_PAGE_SECONDS)
        return web.Response(text=page.render(first.decode()), content_type="text/html")

    async def update(request: web.Request) -> web.Response:
        return web.json_response(body=await answers.update(dict(request.query), _POLL_SECONDS))

    async def explanation(request: web.Request) -> web.Response:
        try:
            return web.json_response(body=await answers.explanation(request.query.get("gang", "")))
        except Busy:
            raise web.HTTPServiceUnavailable(headers={"Retry-After": "2"}) from None

    logger = logging.getLogger(__name__)
    logger.addFilter(_is_our_fault)
    app = web.Application(
        middlewares=[refuse_strangers],
        handler_args={"logger": logger, "max_field_size": _MAX_HEADER_BYTES},
    )
    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [web.get("/", index), web.get("/update", update), web.get("/explanation", explanation)]
    )
    return app
