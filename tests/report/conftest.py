import pytest
from toy_report import full_study


@pytest.fixture(scope="session")
def floods(tmp_path_factory):
    return full_study(tmp_path_factory.mktemp("floods"))
