import pytest


@pytest.fixture(scope="session")
def scratch_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("golden")
