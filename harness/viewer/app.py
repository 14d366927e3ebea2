"""The viewer's routes."""

from collections.abc import Callable
from http import HTTPStatus

from anyio import to_thread
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harness.errors import InputError
from harness.viewer import labelling, pages
from harness.viewer.catalog import RunCatalog, UnknownResourceError
from harness.viewer.request_context import RequestContext
from harness.viewer.security import AccessPolicy

type _Handler = Callable[[RequestContext], Response]

_ROUTES: tuple[tuple[str, str, _Handler], ...] = (
    ("GET", "/", pages.render_run_list),
    ("GET", "/sweep", pages.render_sweep),
    ("GET", "/run", pages.render_run),
    ("GET", "/item", pages.render_item),
    ("GET", "/compare", pages.render_comparison),
    ("GET", "/label", labelling.render_labelling),
    ("POST", "/label", labelling.save_label),
    ("GET", "/version", pages.render_version),
)


def create_app(catalog: RunCatalog, policy: AccessPolicy) -> Starlette:
    """Create the application that serves the runs of `catalog` to requests that `policy` allows."""
    app = Starlette(
        routes=[_create_route(*route) for route in _ROUTES],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=policy.dispatch)],
    )
    app.state.catalog = catalog
    return app


def _create_route(method: str, path: str, handler: _Handler) -> Route:
    def build_response(request: Request) -> Response:
        context = RequestContext(request)
        try:
            return handler(context)
        except UnknownResourceError as error:
            return context.render_page("error.html", HTTPStatus.NOT_FOUND, message=str(error))
        except InputError as error:
            return context.render_page("error.html", HTTPStatus.BAD_REQUEST, message=str(error))

    async def handle_request(request: Request) -> Response:
        # Without `abandon_on_cancel`, stopping the viewer would wait until a large run is read.
        return await to_thread.run_sync(build_response, request, abandon_on_cancel=True)

    return Route(path, handle_request, methods=[method])
