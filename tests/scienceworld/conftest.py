import pytest

from tests.scienceworld.java import pytest_runtest_call, pytest_runtest_setup  # noqa: F401

pytest.importorskip("scienceworld")


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    from pipeline.belief.cache import VARIABLE

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VARIABLE, str(tmp_path_factory.mktemp("cache")))
        yield
