from tests.data.conftest import released  # noqa: F401
