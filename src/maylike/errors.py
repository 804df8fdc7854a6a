"""The errors that a user can fix. The CLI prints their message and exits with 2."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class MaylikeError(Exception):
    """Says where, what, how much, and what to do."""


class InputError(MaylikeError, ValueError):
    """A table or a request cannot be used as given."""


class NotFoundError(InputError):
    """Nothing has the name that was given."""


class ConflictError(InputError):
    """What was asked cannot be done as things stand."""


class MissingColumnError(InputError):
    """A filter or a rule names a column that the items lack."""


class NoRowsError(InputError):
    """A table is well formed, but empty."""


class ConfigError(MaylikeError, ValueError):
    """A setting is unknown or out of range."""


class ModelError(MaylikeError):
    """A model cannot be trained, saved or opened."""


class StoreError(MaylikeError):
    """The store cannot be opened, read or written just now."""


class SparkError(MaylikeError):
    """Spark cannot start, or cannot finish a job."""


class MissingExtraError(MaylikeError, ImportError):
    """A feature needs packages that the base install leaves out."""


class NothingToLearn(MaylikeError):
    """An expert's `fit` raises this to be left out of the model. The summary shows the message."""


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of an extra, so that a missing one names its remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs the package {error.name}. Run: pip install 'maylike[{extra}]'"
        ) from None


def problem_and_place(error: Exception) -> tuple[str, str]:
    """The two halves of msgspec's message. The place is empty for the value as a whole."""
    problem, _, place = str(error).replace("`", "").partition(" - at $.")
    return problem, place


def without_file_advice(error: Exception) -> str:
    """A reader's message, for input that came from no file."""
    return "\n".join(line for line in str(error).splitlines() if "--skip-bad-rows" not in line)


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to a wrong one, or else all of them."""
    choices = list(valid)
    if nearest := get_close_matches(name.lower(), choices, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(choices)}."
