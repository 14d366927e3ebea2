"""What every page of the viewer needs from its request."""

from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from pydantic import BaseModel, PositiveInt
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from harness.errors import InputError
from harness.validation import validate_input
from harness.viewer.catalog import RunCatalog
from harness.viewer.templating import render_template


class _PageParameter(BaseModel):
    page: PositiveInt = 1


class RequestContext:
    """The query parameters of a request, and the builders of URLs and responses.

    Attributes:
        catalog: The runs that the viewer serves.
        parameters: The query parameters, including the token.
        path: The path of the URL.
    """

    def __init__(self, request: Request) -> None:
        self.catalog: RunCatalog = request.app.state.catalog
        self.parameters = dict(request.query_params)
        self.path = request.url.path

    def get_parameter(self, name: str) -> str:
        """Return a required query parameter."""
        if name not in self.parameters:
            raise InputError(f"the address lacks the parameter {name!r}")
        return self.parameters[name]

    def get_page_number(self) -> int:
        """Return the `page` parameter, which defaults to 1."""
        return validate_input(_PageParameter, self.parameters).page

    def build_url(self, path: str, /, **parameters: Any) -> str:
        """Return the URL of `path` with the token. A parameter that is None is omitted."""
        parameters["token"] = self.parameters["token"]
        query = {name: value for name, value in parameters.items() if value is not None}
        return f"{path}?{urlencode(query, errors='replace')}"

    def replace_parameters(self, **changes: Any) -> str:
        """Return the current URL with some parameters changed."""
        return self.build_url(self.path, **self.parameters | changes)

    def build_redirect(self, path: str, **parameters: Any) -> Response:
        """Return a response that makes the browser get `path`."""
        return RedirectResponse(self.build_url(path, **parameters), HTTPStatus.SEE_OTHER)

    def render_page(
        self, template_name: str, status: int = HTTPStatus.OK, **values: Any
    ) -> Response:
        """Return a template as a response. The template reads this object as `context`."""
        return HTMLResponse(render_template(template_name, context=self, **values), status)
