"""The page and its private JSON routes."""

from aiohttp import web
from aiohttp.typedefs import Handler

from gangline.dashboard.address import Address
from gangline.dashboard.answers import Answers, Busy
from gangline.reports.page import Page, assets

# A request for news is answered by then, so that the page can tell that we are still here.
_POLL_SECONDS = 1
_FIRST_PAGE_SECONDS = 3
_OWN_ASSETS = ("dashboard.css", "view.js", "lists.js", "detail.js", "overview.js", "dashboard.js")


def application(answers: Answers, address: Address) -> web.Application:
    shared = assets("gangline.reports", "map.css", "map.js")
    page = Page("dashboard", [*shared, *assets("gangline.dashboard", *_OWN_ASSETS)], live=True)

    @web.middleware
    async def refuse_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not address.accepts(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="This is not one of my host names. See --allow-host.\n")
        # Another site may link to the page, but may not set the engine to work.
        if request.path != "/" and request.headers.get("Sec-Fetch-Site", "").endswith("-site"):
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

    app = web.Application(middlewares=[refuse_strangers])
    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [web.get("/", index), web.get("/update", update), web.get("/explanation", explanation)]
    )
    return app
