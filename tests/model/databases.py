"""Real databases that take a table and run a query."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
from support import require_tool

TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def run(self, query, X, table="data"):
        columns = ", ".join(f"{identifier(name)} {TYPES[X[name].dtype.kind]}" for name in X)
        self.connection.execute(f"DROP TABLE IF EXISTS {identifier(table)}")
        self.connection.execute(f"CREATE TABLE {identifier(table)} ({columns})")
        rows = [list(map(self.cell, row)) for row in X.astype(object).to_numpy().tolist()]
        if self.dialect == "postgresql":
            with self.connection.cursor().copy(f"COPY {identifier(table)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif self.dialect == "duckdb":
            self.connection.from_df(X).insert_into(identifier(table))
        else:
            marks = ", ".join("?" * X.shape[1])
            self.connection.executemany(f"INSERT INTO {identifier(table)} VALUES ({marks})", rows)
        cursor = self.connection.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])

    def fill(self, declared, texts):
        """A table of row numbers, and of these values in the columns x and z."""
        cells = ("NULL" if text is None else f"'{text}'" for text in texts)
        rows = ", ".join(f"({number}, {cell}, {cell})" for number, cell in enumerate(cells))
        self.connection.execute("DROP TABLE IF EXISTS data")
        self.connection.execute(f"CREATE TABLE data (id INTEGER, x {declared}, z {declared})")
        self.connection.execute(f"INSERT INTO data VALUES {rows}")

    def rows(self, query):
        return np.array(sorted(self.connection.execute(query).fetchall()), object)

    def cell(self, value):
        if isinstance(value, pd.Timestamp):  # SQLite keeps dates as text, with or without a time.
            return value.isoformat().removesuffix("T00:00:00")
        return None if pd.isna(value) else value


@contextmanager
def postgresql():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    tools = Path(require_tool("PostgreSQL", found[0])).parent
    owner = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def tool(name, *arguments):
            command = [tools / name, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        tool("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        tool("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", f"-k {folder} -h '' -F")
        try:
            with psycopg.connect(
                host=folder, user="tester", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            tool("pg_ctl", "stop", "-m", "immediate")


OPENERS = {
    "sqlite": lambda: closing(sqlite3.connect(":memory:")),
    "duckdb": duckdb.connect,
    "postgresql": postgresql,
}
