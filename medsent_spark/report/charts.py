"""The opinion report's charts."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from medsent_spark.opinion.forecast import FREQUENCIES, share_series
from medsent_spark.report.page import ACCENT, MUTED, NEGATIVE, POSITIVE, RULE, Chart, chart, plain

Row = Mapping[str, Any]
_QUADRANT_COLOURS = {1: POSITIVE, 2: "#6fb8ad", 3: "#d98e2b", 4: NEGATIVE}
_SCALE = [[0, NEGATIVE], [0.5, "#e6dfcf"], [1, POSITIVE]]
_THIN_ASPECT = 30


def quadrants(topics: Sequence[Row], words: Row) -> Chart | None:
    if not (topics := [topic for topic in topics if topic["quadrant"]]):
        return None
    x, y = topics[0]["attention_split"], topics[0]["satisfaction_split"]
    width = 1.45 * max(0.05, *(abs(topic["attention"] - x) for topic in topics))
    height = 1.5 * max(0.05, *(abs(topic["satisfaction"] - y) for topic in topics))
    dashed = {"type": "line", "line": {"color": MUTED, "width": 1, "dash": "dash"}, "layer": "below"}
    corners = zip(words["quadrant_names"], (1, 0, 0, 1), (1, 1, 0, 0), _QUADRANT_COLOURS.values(), strict=True)
    points = {
        "x": [topic["attention"] for topic in topics],
        "y": [topic["satisfaction"] for topic in topics],
        "text": [plain(topic["name"]) for topic in topics],
        "mode": "markers+text",
        "textposition": ["top center" if topic["satisfaction"] >= y else "bottom center" for topic in topics],
        "marker": {"size": 20, "color": [_QUADRANT_COLOURS[topic["quadrant"]] for topic in topics]},
        "cliponaxis": False,
        "hovertemplate": "%{text}<br>%{x:.1%}, %{y:.2f}<extra></extra>",
    }
    return chart(
        [points],
        height=400,
        xaxis={
            "title": {"text": words["attention"]},
            "tickformat": ".0%",
            "range": [max(x - width, -0.02), x + width],
            "showgrid": False,
        },
        yaxis={
            "title": {"text": words["satisfaction"]},
            "range": [max(y - height, -0.05), min(y + height, 1.05)],
            "showgrid": False,
        },
        plot_bgcolor="#fafbfc",
        shapes=[
            {
                "type": "rect",
                "x0": x,
                "x1": x + width,
                "y0": y - height,
                "y1": y,
                "fillcolor": "#fdf1ed",
                "line": {"width": 0},
                "layer": "below",
            },
            dashed | {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1},
            dashed | {"y0": y, "y1": y, "xref": "paper", "x0": 0, "x1": 1},
        ],
        annotations=[
            {
                "text": name,
                "x": right,
                "y": top,
                "xref": "paper",
                "yref": "paper",
                "showarrow": False,
                "font": {"color": colour},
            }
            for name, right, top, colour in corners
        ],
    )


def across_years(topics: Sequence[Row], words: Row) -> Chart:
    """A topic keeps the lane of the one it carries on, and a new one takes the first that is free."""
    lanes: dict[tuple[int, int], int] = {}
    links: list[tuple[int | None, int | None]] = []
    for topic in sorted(topics, key=lambda topic: (topic["year"], topic["previous_topic_id"] is None)):
        lane = lanes.get((topic["previous_year"], topic["previous_topic_id"]))
        if lane is None:
            taken = {used for (year, _), used in lanes.items() if year == topic["year"]}
            lane = min(set(range(len(taken) + 1)) - taken)
        else:
            links += [(topic["previous_year"], lane), (topic["year"], lane), (None, None)]
        lanes[topic["year"], topic["topic_id"]] = lane
    lines = {
        "x": [year for year, _ in links],
        "y": [lane for _, lane in links],
        "mode": "lines",
        "line": {"color": "#aab4bf", "width": 3},
        "hoverinfo": "skip",
    }
    dots = {
        "x": [topic["year"] for topic in topics],
        "y": [lanes[topic["year"], topic["topic_id"]] for topic in topics],
        "text": [plain(topic["name"].split(" · ")[0][:8]) for topic in topics],
        "hovertext": [plain(topic["name"]) for topic in topics],
        "hoverinfo": "text",
        "mode": "markers+text",
        "textposition": "bottom center",
        "marker": {
            "size": [8 + 40 * (topic["attention"] or 0) ** 0.5 for topic in topics],
            "color": [topic["satisfaction"] for topic in topics],
            "colorscale": _SCALE,
            "cmin": 0.1,
            "cmax": 0.9,
            "opacity": 1,
            "colorbar": {"thickness": 8, "outlinewidth": 0, "title": {"text": words["satisfaction"], "side": "right"}},
        },
    }
    count = max(lanes.values()) + 1
    axes = {"xaxis": {"dtick": 1, "showgrid": False}, "yaxis": {"visible": False, "range": [count - 0.3, -0.5]}}
    return chart([lines, dots], height=60 + 72 * count, showlegend=False, **axes)


def trend(days: pd.DataFrame, forecast: Sequence[Row], words: Row) -> Chart:
    days = days.assign(day=pd.to_datetime(days.day))
    grain = forecast[0]["grain"] if forecast else "month" if days.day.dt.to_period("M").nunique() > 2 else "day"
    shares, traces = share_series(days, FREQUENCIES[grain]), []
    for name, colour in (("gap", ACCENT), ("positive_share", POSITIVE), ("negative_share", NEGATIVE)):
        line = {
            "name": words[name],
            "legendgroup": name,
            "line": {"color": colour, "width": 2},
            "visible": name != "gap" or "legendonly",
        }
        observed = shares[name].astype(object).where(shares[name].notna(), None).tolist()
        traces.append(
            line | {"x": list(shares.index.date), "y": observed, "mode": "lines+markers", "marker": {"size": 4}}
        )
        if ahead := [row for row in forecast if row["series"] == name]:
            periods, quiet = [row["period"] for row in ahead], line | {"showlegend": False, "mode": "lines"}
            band = [row["high"] for row in ahead] + [row["low"] for row in reversed(ahead)]
            traces += [
                quiet
                | {
                    "x": periods + periods[::-1],
                    "y": band,
                    "fill": "toself",
                    "fillcolor": colour,
                    "opacity": 0.14,
                    "line": {"width": 0},
                    "hoverinfo": "skip",
                },
                quiet
                | {"x": periods, "y": [row["forecast"] for row in ahead], "line": {"color": colour, "dash": "dot"}},
            ]
    dates = {"type": "date", "tickformat": "%Y-%m" if grain == "month" else "%m-%d", "showgrid": False}
    return chart(traces, xaxis=dates, yaxis={"tickformat": ".0%", "rangemode": "tozero"}, hovermode="x")


def aspects(rows: pd.DataFrame, words: Row) -> Chart:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": rows.satisfaction.tolist(),
        "y": [
            f"{plain(words['aspect_names'].get(row.aspect, row.aspect))} ({row.scored:,}) " for row in rows.itertuples()
        ],
        "texttemplate": "%{x:.2f}",
        "textposition": "outside",
        "hoverinfo": "skip",
        "marker": {
            "color": [POSITIVE if value >= 0.5 else NEGATIVE for value in rows.satisfaction],
            "opacity": [1 if scored >= _THIN_ASPECT else 0.4 for scored in rows.scored],
        },
    }
    return chart([bars], height=60 + 38 * len(rows), xaxis={"range": [0, 1.08], "gridcolor": RULE}, bargap=0.4)
