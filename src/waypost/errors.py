"""The errors that users see. Each message is one line that names the place and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class WaypostError(Exception):
    """Something that the user can put right; the command prints it without a traceback."""


class InputError(WaypostError, ValueError):
    """A bad file, setting, name or value."""


class ModelError(WaypostError):
    """The model raised, hung or returned something unusable."""


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the known ones, suggesting the nearest."""
    names = {str(each).casefold(): str(each) for each in known}
    if nearest := get_close_matches(str(name).casefold(), names, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {names[nearest[0]]!r}?")
    remedy = f"choose from {', '.join(names.values())}" if names else "there are none"
    return InputError(f"unknown {what} {name!r}; {remedy}")


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
