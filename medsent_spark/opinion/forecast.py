"""Forecasts the positive share, the negative share and their gap, by the method that backtests best."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

_LEAST_PERIODS = 12
_LEAST_POSTS = 10  # in a period; a thinner one is a gap in the series
_HISTORY = 120  # periods
FREQUENCIES = {"month": "MS", "day": "D"}
_AHEAD = {"month": 6, "day": 14}
_BOUNDS = {"positive_share": (0, 1), "negative_share": (0, 1), "gap": (-1, 1)}
NAIVE = "naive"


def forecasts(days: pd.DataFrame) -> pd.DataFrame:
    """From one collection's daily counts: by month if there is a year of them, else by day, else empty."""
    for grain, frequency in FREQUENCIES.items():
        shares = share_series(days, frequency)
        if shares.gap.count() >= _LEAST_PERIODS:
            return pd.concat(
                _forecast(shares[name], _AHEAD[grain]).assign(series=name, grain=grain) for name in _BOUNDS
            )
    return pd.DataFrame()


def share_series(days: pd.DataFrame, frequency: str) -> pd.DataFrame:
    counts = days.set_index("day")[["scored", "positive", "negative"]].resample(frequency).sum()
    scored = counts.scored.where(counts.scored >= _LEAST_POSTS)
    shares = pd.DataFrame({"positive_share": counts.positive / scored, "negative_share": counts.negative / scored})
    shares = shares.loc[: scored.last_valid_index()].tail(_HISTORY)
    return shares.assign(gap=shares.positive_share - shares.negative_share).loc[shares.first_valid_index() :]


def backtest(series: pd.Series, start: int) -> dict[str, float]:
    """Each method's mean absolute error one period ahead from `start` on, fitted only on what precedes it."""
    errors = {}
    for name, method in _methods().items():
        predicted = method(series).filter(_fitted(method, series.iloc[:start]).params).fittedvalues
        errors[name] = float((series - predicted).iloc[start:].abs().mean())
    return errors


def choose(series: pd.Series) -> tuple[str, dict[str, float]]:
    """The method with the least error over the last third of the series, and all the errors."""
    observed = np.flatnonzero(series.notna())
    errors = backtest(series, observed[len(observed) * 2 // 3])
    return min(errors, key=errors.__getitem__), errors


def _forecast(series: pd.Series, ahead: int) -> pd.DataFrame:
    method, errors = choose(series)
    predicted = _fitted(_methods()[method], series).get_forecast(ahead)
    low, high = predicted.conf_int(alpha=0.05).to_numpy().T
    table = pd.DataFrame({"forecast": predicted.predicted_mean, "low": low, "high": high}).clip(*_BOUNDS[series.name])
    return (
        table.rename_axis("period")
        .reset_index()
        .assign(method=method, backtest_error=errors[method], naive_error=errors[NAIVE])
    )


def _methods() -> dict[str, Callable[[pd.Series], Any]]:
    """State-space models, because they step over the gaps in a crawl."""
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    return {
        NAIVE: lambda series: UnobservedComponents(series, "random walk"),
        "local_level": lambda series: UnobservedComponents(series, "local level"),
        "mean_reverting": lambda series: UnobservedComponents(series, "deterministic constant", autoregressive=1),
    }


def _fitted(method: Callable[[pd.Series], Any], series: pd.Series) -> Any:
    with warnings.catch_warnings(action="ignore"):  # a variance that settles at zero is a fine answer
        return method(series).fit(disp=False)
