"""The pieces of an HTML page. Every function escapes the text that it is given."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from html import escape
from importlib.resources import files
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from streampz.evaluation.figures import STYLE
from streampz.evaluation.tables import Table


class Html(str):
    """Markup, as opposed to text."""


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. A trailing underscore, as in `class_`, is dropped from an attribute's name."""
    listed = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{listed}>" + ("" if name == "img" else f"{inside}</{name}>\n"))


def document(title: str, *body: Html) -> str:
    sheet = Html(files("streampz.evaluation").joinpath("report.css").read_text(encoding="utf-8"))
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
        """style-src 'unsafe-inline'">"""
    )
    page = tag("html", tag("head", head, tag("title", title), tag("style", sheet)), tag("body", *body), lang="en")
    return f"<!DOCTYPE html>\n{page}"


def figure(caption: str, size: tuple[float, float], draw: Callable[..., None], *arguments: Any) -> Html:
    """`draw(axes, *arguments)` as an embedded picture of `size` inches."""
    svg = io.BytesIO()
    with style.context(STYLE, after_reset=True):
        canvas = Figure(size, layout="constrained")
        draw(canvas.subplots(), *arguments)
        canvas.savefig(svg, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return tag("figure", tag("figcaption", caption), tag("img", src=source, alt=caption))


def legend(lines: Mapping[str, Mapping[str, Any]]) -> Html:
    """One key for a row of plots too small to hold their own."""
    keys = (tag("span", tag("i", style=f"background: {line['color']}"), name) for name, line in lines.items())
    return tag("p", *keys, class_="legend")


def gallery(kind: str, figures: Iterable[Html]) -> Html:
    return tag("div", *figures, class_=f"gallery {kind}")


def table(content: Table, chosen: str = "") -> Html:
    """The best values are bold, and the row labelled `chosen` is tinted."""
    rows = [
        tag(
            "tr",
            tag("th", label, scope="row"),
            *(tag("td", tag("b", cell) if (i, j) in content.best else cell) for j, cell in enumerate(cells, start=1)),
            class_="chosen" if label == chosen else "",
        )
        for i, (label, *cells) in enumerate(content.rows)
    ]
    head = tag("thead", tag("tr", *(tag("th", header, scope="col") for header in content.headers)))
    return tag("div", tag("table", tag("caption", content.title), head, tag("tbody", *rows)), class_="scroll")
