from contextlib import ExitStack
from functools import cache

import pytest
from model.databases import OPENERS, Database


@pytest.fixture(scope="session")
def open_database():
    """All stay open. Pytest would close a parametrised one, and start it again for each file."""
    with ExitStack() as stack:

        @cache
        def opened(dialect):
            connection = stack.enter_context(OPENERS[dialect]())
            if dialect != "sqlite":
                connection.execute("SET TIME ZONE 'America/New_York'")
            return Database(dialect, connection)

        yield opened


@pytest.fixture(params=OPENERS)
def database(request, open_database):
    return open_database(request.param)
