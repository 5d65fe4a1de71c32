"""Stated limits on the size of inputs, well above real use."""

from waypost.errors import InputError

SCENARIOS = 10_000_000
HORIZON = 100_000
TABLE_BYTES = 1_000_000_000
WORKBOOK_BYTES = 200_000_000
STUDY_BYTES = 1_000_000


def within(size: int, limit: int, what: str) -> None:
    """Refuse a size past its limit."""
    if size > limit:
        raise InputError(f"{size:,} {what} is past the limit of {limit:,}; use fewer")
