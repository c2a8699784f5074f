"""A test that gets as far as needing Java is skipped where there is none. A `conftest.py` imports the two hooks."""

from contextlib import contextmanager

import pytest

from pipeline.errors import InputError


@contextmanager
def skipped_without_java():
    try:
        yield
    except InputError as error:
        if "needs a Java runtime" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with skipped_without_java():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with skipped_without_java():
        return (yield)
