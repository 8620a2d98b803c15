"""The frame of every report: one file that opens offline and asks nothing of any server."""

from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dynpred_core.version import __version__

if TYPE_CHECKING:  # Plotly is slow to import, and the model card has no chart
    import plotly.graph_objects as go

# The text column of an A4 page. Charts keep this width, so that they print as they appear.
PAGE_WIDTH = 680


def render(template: str, **context: Any) -> str:
    """A page from a template that extends `frame.html`. All text in `context` is escaped."""
    return _environment().get_template(template).render(context, today=date.today().isoformat())


def chart(figure: "go.Figure", width: int = PAGE_WIDTH) -> Markup:
    """A figure for a template that sets `charts = true`."""
    sized = type(figure)(figure).update_layout(
        width=width, font={"family": "Helvetica, Arial, sans-serif", "size": 11, "color": "#1c2733"}
    )
    config = {"displayModeBar": False, "responsive": False}
    return Markup(sized.to_html(full_html=False, include_plotlyjs=False, config=config))


def _plotly_script() -> Markup:
    from plotly.offline import get_plotlyjs

    return Markup(get_plotlyjs())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["chart"] = chart
    environment.globals.update(version=__version__, plotly=_plotly_script)
    return environment
