"""A visitor who signs in brings along what they did before."""

import polars as pl

from maylike.reading.notes import Note

# The id of the browser or device, beside a `user` that is the account wherever there is one.
BROWSER = "anonymous_browser"


def identities(accounts: pl.Series, browsers: pl.Series) -> dict[str, pl.Series]:
    return {"user": accounts.fill_null(browsers), BROWSER: browsers}


def with_accounts(events: pl.DataFrame, notes: list[Note]) -> pl.DataFrame:
    """Gives an anonymous event to the next account to use its browser, or else to the last.

    The events are in time order, and include all of each browser's.
    """
    if BROWSER not in events.columns:
        return events
    account = pl.when(pl.col("user") != pl.col(BROWSER)).then("user")
    owner = account.backward_fill().forward_fill().over(BROWSER)
    users = events.select(owner.fill_null(pl.col("user"))).to_series().alias("user")
    if (users != events["user"]).any():
        notes.append("Anonymous events count for the account that signed in on the same device.")
    return events.with_columns(users).drop(BROWSER)
