import pytest

from projects import Project


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    """One for the whole run, as on a user's machine."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def project(tmp_path, cache_dir):
    return Project(tmp_path / "project", cache_dir)


@pytest.fixture(scope="module")
def module_project(tmp_path_factory, cache_dir):
    """For a module whose tests share one comparison, since every run of the compiler starts with seconds of imports."""
    return Project(tmp_path_factory.mktemp("module") / "project", cache_dir)
