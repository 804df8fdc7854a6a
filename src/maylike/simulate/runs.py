"""Sums over runs of consecutive rows. `Expr.over` is far slower on so many tiny groups."""

import polars as pl


def begins_run(*keys: str) -> pl.Expr:
    """Whether a row differs from the one before it in any key."""
    return pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys)


def running_total(values: pl.Expr, *keys: str) -> pl.Expr:
    """A cumulative sum that starts again with each run of equal keys."""
    total = values.cum_sum()
    return total - pl.when(begins_run(*keys)).then(total - values).forward_fill()


def place_in_run(key: str) -> pl.Expr:
    """0 for the first row of each run, 1 for the second, and so on."""
    return running_total((~begins_run(key)).cast(pl.Int64), key)
