import pytest
from model.databases import OPENERS, Database


@pytest.fixture(scope="session", params=OPENERS)
def database(request):
    with OPENERS[request.param]() as connection:
        if request.param != "sqlite":
            connection.execute("SET TIME ZONE 'America/New_York'")
        yield Database(request.param, connection)
