"""Renders a template and its charts into one file that needs no network."""

import html
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

Chart = dict[str, Any]  # a Plotly figure, as plain data

INK, MUTED, RULE = "#1c2733", "#66717e", "#e2e6ea"
POSITIVE, NEGATIVE, ACCENT = "#1b8a7a", "#c8502f", "#2b5c8f"
PALETTE = [ACCENT, "#d98e2b", POSITIVE, "#8c5aa8", NEGATIVE, "#5aa5c8", "#7a8b35", "#b0527c"]


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(plotly=Markup(get_plotlyjs()), **values)


def chart(traces: list[dict[str, Any]], height: int = 340, **layout: Any) -> Chart:
    axis = {"gridcolor": RULE, "zeroline": False, "automargin": True, "fixedrange": True}
    defaults = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "inherit", "color": INK, "size": 13},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "colorway": PALETTE,
    }
    axes = {name: axis | layout.get(name, {}) for name in ("xaxis", "yaxis")}
    return {"data": traces, "layout": defaults | layout | axes}


def plain(text: object) -> str:
    """Plotly reads some HTML in its labels, links included."""
    return html.escape(str(text), quote=False)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    filters: dict[str, Any] = {
        "percent": lambda value, places=0: "–" if value is None else f"{value:.{places}%}",
        "decimal": lambda value, places=2: "–" if value is None else f"{value:.{places}f}",
        "number": lambda value: f"{value:,.0f}",
    }
    environment.filters |= filters
    environment.policies["json.dumps_kwargs"] = {"default": str, "ensure_ascii": False}
    return environment
