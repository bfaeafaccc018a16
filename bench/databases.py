"""Databases of the benchmark's own, which are dropped afterwards."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import duckdb
import duckdb_extensions
import psycopg
import pymysql

import tables
from tables import Checksum, Column

ROWS_PER_INSERT = 20_000

Rows = list[tuple[str, ...]]
Execute = Callable[[str], Rows]


class Server(ABC):
    @abstractmethod
    def session(self) -> AbstractContextManager[Execute]:
        """One connection, on which each statement commits."""

    def run(self, *statements: str) -> Rows:
        """The last statement's rows."""
        with self.session() as execute:
            return [execute(statement) for statement in statements][-1]


class Mysql(Server):
    plugin = "mysql"

    def __init__(self, url: str) -> None:
        self.url = url
        self.plain_url = f"{url}?ssl-mode=disabled"

    @contextmanager
    def session(self) -> Iterator[Execute]:
        address = urlsplit(self.url)
        connection = pymysql.connect(
            host=address.hostname,
            port=address.port or 3306,
            user=unquote(address.username or ""),
            password=unquote(address.password or ""),
            database=address.path.lstrip("/") or None,
            autocommit=True,
        )
        with connection, connection.cursor() as sql:

            def execute(statement: str) -> Rows:
                sql.execute(statement)
                return list(sql.fetchall())

            yield execute

    def version(self) -> str:
        return f"MySQL {self.run('SELECT VERSION()')[0][0]}"

    def create(self, table: str, columns: list[Column]) -> None:
        definitions = ", ".join(f"{column.name} {column.mysql_type}" for column in columns)
        self.run(
            f"DROP TABLE IF EXISTS {table}",
            f"CREATE TABLE {table} ({definitions}) CHARACTER SET utf8mb4",
        )

    def generate(self, table: str, columns: list[Column], rows: int) -> None:
        self.create(table, columns)
        values = ", ".join(column.value for column in columns)
        inserts = (
            f"INSERT INTO {table} SELECT {values} "
            f"FROM (SELECT {first} + step AS i FROM steps) numbers WHERE i <= {rows}"
            for first in range(1, rows + 1, ROWS_PER_INSERT)
        )
        self.run(
            "CREATE TEMPORARY TABLE steps (step INT PRIMARY KEY)",
            "INSERT INTO steps VALUES " + ",".join(f"({n})" for n in range(ROWS_PER_INSERT)),
            *inserts,
            f"ANALYZE TABLE {table}",
        )

    def checksum(self, table: str, columns: list[Column]) -> Checksum:
        row_hash = f"CONV(LEFT(SHA2({tables.row_text(columns, 'CHAR')}, 256), 15), 16, 10)"
        [(count, total)] = self.run(
            f"SELECT COUNT(*), SUM(CAST({row_hash} AS SIGNED)) FROM {table}"
        )
        return int(count), int(total)

    def attach(self, engine: duckdb.DuckDBPyConnection) -> None:
        """Makes the database DuckDB's `shop`."""
        _attach(engine, self.url, "mysql", "MYSQL_PWD", "ssl_mode=disabled database")


class Postgres(Server):
    plugin = "postgresql"

    def __init__(self, url: str) -> None:
        self.url = self.plain_url = f"{url}?sslmode=disable"

    @contextmanager
    def session(self) -> Iterator[Execute]:
        with psycopg.connect(self.url, autocommit=True) as sql:

            def execute(statement: str) -> Rows:
                result = sql.execute(statement)
                return list(result.fetchall()) if result.description else []

            yield execute

    def version(self) -> str:
        return f"PostgreSQL {self.run('SHOW server_version')[0][0].split()[0]}"

    def create(self, table: str, columns: list[Column]) -> None:
        definitions = ", ".join(f"{column.name} {column.mysql_type}" for column in columns)
        definitions = definitions.replace("DOUBLE", "FLOAT8").replace("DATETIME", "TIMESTAMP")
        self.run(f"DROP TABLE IF EXISTS {table}", f"CREATE TABLE {table} ({definitions})")

    def fill(self, table: str, columns: list[Column], csv: Path) -> None:
        self.create(table, columns)
        with (
            psycopg.connect(self.url) as sql,
            sql.cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as copy,
            csv.open("rb") as file,
        ):
            while piece := file.read(1 << 20):
                copy.write(piece)
        self.run(f"VACUUM ANALYZE {table}", "CHECKPOINT")

    def checksum(self, table: str, columns: list[Column]) -> Checksum:
        with duckdb.connect() as engine:
            self.attach(engine)
            return tables.checksum(engine, f"shop.{table}", columns)

    def attach(self, engine: duckdb.DuckDBPyConnection) -> None:
        """Makes the database DuckDB's `shop`."""
        _attach(engine, self.url, "postgres", "PGPASSWORD", "sslmode=disable dbname")


Database = Mysql | Postgres


def _attach(
    engine: duckdb.DuckDBPyConnection, url: str, kind: str, password_variable: str, settings: str
) -> None:
    address = urlsplit(url)
    duckdb_extensions.import_extension(f"{kind}_scanner", con=engine)
    engine.load_extension(f"{kind}_scanner")
    os.environ[password_variable] = unquote(address.password or "")
    port = f"port={address.port}" if address.port else ""
    pairs = f"host={address.hostname} {port} user={unquote(address.username or '')}"
    engine.execute(f"ATTACH '{pairs} {settings}={address.path[1:]}' AS shop (TYPE {kind})")


@contextmanager
def created(mysql_url: str, postgres_url: str) -> Iterator[tuple[Mysql, Postgres]]:
    name = f"headrace_bench_{secrets.token_hex(4)}"
    servers: list[Database] = [Mysql(mysql_url), Postgres(postgres_url)]

    def within(url: str) -> str:
        return urlsplit(url)._replace(path=f"/{name}", query="").geturl()

    try:
        for server in servers:
            server.run(f"CREATE DATABASE {name}")
        yield Mysql(within(mysql_url)), Postgres(within(postgres_url))
    finally:
        for server in servers:
            server.run(f"DROP DATABASE IF EXISTS {name}")
