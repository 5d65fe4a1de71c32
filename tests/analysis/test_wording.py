import pytest

from waypost.analysis.conditions import Condition
from waypost.analysis.wording import percent


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.0004, "0.04%"), (0.256, "26%"), (0.9996, "99.96%"), (1, "100%"), (1.5, "150%")]
)
def test_a_percentage_has_decimals_only_where_it_would_pass_for_none_or_all(share, text):
    assert percent(share) == text


@pytest.mark.parametrize("text", ["cost > 1234567", "cost <= 0.9999995"])
def test_a_condition_is_quoted_as_it_is_applied(text):
    assert str(Condition.parse(text, ["cost"])) == text
