"""Spark's failures in a line or two, in place of pages of Java."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from maylike.errors import SparkError

_ADVICE = "The executors' logs say more."
# The line of a Java or Python traceback that names the exception, and its message.
_THROWN = re.compile(r"^(?:Caused by: |: )?(?:\w+\.)*(\w*(?:Exception|Error)): (.+)", re.MULTILINE)


@contextmanager
def explained(
    problem: str = "Spark could not finish a job", advice: str = _ADVICE
) -> Iterator[None]:
    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:
        raise SparkError(f"{problem}: {_cause(str(error))}.\n{advice}") from error


def _cause(text: str) -> str:
    """The last exception named is the one that caused the others."""
    thrown = [": ".join(each) for each in _THROWN.findall(text) if each[0] != "PythonException"]
    return (thrown[-1] if thrown else text.strip().partition("\n")[0])[:500].rstrip(". ")
