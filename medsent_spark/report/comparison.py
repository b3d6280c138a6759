"""The page that `medsent compare` writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from medsent_spark.report.page import ACCENT, PALETTE, Chart, chart, render

Row = Mapping[str, Any]
_HEADS = {
    "voice_f1": "The public's voice, F1",
    "aspects_macro_f1": "Aspects, macro-F1",
    "polarity_accuracy": "Polarity of aspects found",
    "serious_in_top_tenth": "Serious posts in the top tenth",
}


def comparison_page(methods: Sequence[Row], lengths: np.ndarray, protocol: str) -> str:
    """`lengths` is each text's number of tokens."""
    counts, edges = np.histogram(np.minimum(lengths, np.quantile(lengths, 0.99)), bins=40)
    bars = {
        "type": "bar",
        "x": ((edges[:-1] + edges[1:]) / 2).tolist(),
        "y": counts.tolist(),
        "marker": {"color": ACCENT},
    }
    confidence = [
        _line(row, place, "confidence_curve", "accuracy", x=[point["share"] for point in row["confidence_curve"]])
        for place, row in enumerate(methods)
        if "confidence_curve" in row
    ]
    page = render(
        "comparison.html.j2",
        language="en",
        methods=methods,
        protocol=protocol,
        has_label=bool(confidence),
        head_columns={key: title for key, title in _HEADS.items() if any(row[key] is not None for row in methods)},
        quantiles={share: int(np.ceil(np.quantile(lengths, share))) for share in (0.5, 0.9, 0.99)},
        lengths=chart([bars], xaxis=_titled("Tokens"), yaxis=_titled("Texts"), bargap=0.05),
        confidence=chart(confidence, xaxis=_titled("Share of texts passed", ".0%"), yaxis=_titled("Accuracy", ".0%")),
        loss=_curves(methods, "loss", ".2f"),
        accuracy=_curves(methods, "accuracy", ".0%"),
    )
    return f"<!doctype html>\n{page}"


def _curves(methods: Sequence[Row], measure: str, numbers: str) -> Chart | None:
    traces = [
        _line(
            row,
            place,
            "epochs",
            f"{split}_{measure}",
            dash,
            x=list(range(1, len(row["epochs"]) + 1)),
            showlegend=split == "dev",
        )
        for place, row in enumerate(methods)
        for split, dash in (("dev", "solid"), ("train", "dot"))
        if row["epochs"]
    ]
    return (
        chart(traces, xaxis=_titled("Epoch") | {"dtick": 1}, yaxis=_titled(measure.title(), numbers), showlegend=True)
        if traces
        else None
    )


def _line(row: Row, place: int, series: str, measure: str, dash: str = "solid", **more: Any) -> dict[str, Any]:
    style = {"color": PALETTE[place % len(PALETTE)], "dash": dash}
    return {
        "name": row["method"],
        "legendgroup": row["method"],
        "y": [point[measure] for point in row[series]],
        "line": style,
        **more,
    }


def _titled(title: str, numbers: str = "") -> dict[str, Any]:
    return {"title": {"text": title}, "tickformat": numbers}
