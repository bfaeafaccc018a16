"""The benchmark's table: twelve mixed columns, the same on every run, and their checksum."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import duckdb
import pymysql

ROWS_PER_INSERT = 100_000


@dataclass(frozen=True)
class Column:
    name: str
    mysql_type: str
    warehouse_type: str
    value: str
    """In MySQL's SQL, for the row numbered `i`."""


def _scatter(salt: str, size: int) -> str:
    return f"(CRC32(CONCAT('{salt}', i)) % {size})"


_USER = _scatter("u", 1_000_000)
_CREATED = "TIMESTAMP '2026-01-01 00:00:00' + INTERVAL 7 * i SECOND"
_STATES = "'created', 'paid', 'shipped', 'delivered', 'refunded'"
_CITIES = "'杭州', '東京', 'Berlin', 'São Paulo', 'Lagos', 'New York', NULL"
_NOTE = "CONCAT('ref ', LEFT(SHA2(i, 256), 32), ' leave at the door')"

COLUMNS = [
    Column("order_id", "BIGINT PRIMARY KEY", "BIGINT", "i"),
    Column("user_id", "BIGINT NOT NULL", "BIGINT", _USER),
    Column("inventory_id", "INT NOT NULL", "INT", _scatter("p", 50_000)),
    Column(
        "price_unit", "DECIMAL(18,2) NOT NULL", "DECIMAL(18,2)", f"{_scatter('c', 10**6)} / 100"
    ),
    Column("order_num", "INT NOT NULL", "INT", "i % 9 + 1"),
    Column("discount", "DOUBLE", "DOUBLE", f"IF(i % 4, {_scatter('d', 1000)} / 1000, NULL)"),
    Column("status", "VARCHAR(16) NOT NULL", "STRING", f"ELT({_scatter('s', 5)} + 1, {_STATES})"),
    Column("city", "VARCHAR(32)", "STRING", f"ELT({_scatter('t', 7)} + 1, {_CITIES})"),
    Column("email", "VARCHAR(100)", "STRING", f"CONCAT('user', {_USER}, '@example.com')"),
    Column("note", "VARCHAR(200)", "STRING", f"IF(i % 3, {_NOTE}, NULL)"),
    Column("create_time", "DATETIME NOT NULL", "DATETIME", _CREATED),
    Column(
        "update_time",
        "DATETIME NOT NULL",
        "DATETIME",
        f"{_CREATED} + INTERVAL {_scatter('', 86_400)} SECOND",
    ),
]

Checksum = tuple[int, int]
"""The number of rows, and the sum of a 60-bit hash of each whole row."""


@dataclass(frozen=True)
class Orders:
    url: str
    server_version: str
    checksum: Checksum


@contextmanager
def created(server_url: str, rows: int) -> Iterator[Orders]:
    """Fills `orders` in a new database, which is dropped afterwards."""
    address = urlsplit(server_url)
    database = f"headrace_bench_{secrets.token_hex(4)}"
    connection = pymysql.connect(
        host=address.hostname,
        port=address.port or 3306,
        user=unquote(address.username or ""),
        password=unquote(address.password or ""),
        autocommit=True,
    )
    with connection, connection.cursor() as sql:
        sql.execute(f"CREATE DATABASE {database} CHARACTER SET utf8mb4")
        try:
            sql.execute(f"USE {database}")
            for statement in _filling(rows):
                sql.execute(statement)
            row_hash = f"CONV(LEFT(SHA2({_row_text('CHAR')}, 256), 15), 16, 10)"
            sql.execute(f"SELECT VERSION(), COUNT(*), SUM(CAST({row_hash} AS SIGNED)) FROM orders")
            [(version, count, total)] = sql.fetchall()
            url = address._replace(path=f"/{database}", query="").geturl()
            yield Orders(url, version, (count, int(total)))
        finally:
            sql.execute(f"DROP DATABASE {database}")


def checksum_of(files: list[Path]) -> Checksum:
    """The same sum over Parquet files, computed by DuckDB."""
    row_hash = f"CAST('0x' || left(sha256({_row_text('VARCHAR')}), 15) AS BIGINT)"
    query = f"SELECT count(*), sum({row_hash}) FROM read_parquet(?)"
    with duckdb.connect() as engine:
        engine.execute("SET TimeZone = 'UTC'")
        [(count, total)] = engine.execute(query, [[str(file) for file in files]]).fetchall()
    return count, total


def _filling(rows: int) -> Iterator[str]:
    definitions = ", ".join(f"{column.name} {column.mysql_type}" for column in COLUMNS)
    yield f"CREATE TABLE orders ({definitions})"
    yield "CREATE TABLE steps (step INT PRIMARY KEY)"
    yield "INSERT INTO steps VALUES " + ",".join(f"({n})" for n in range(ROWS_PER_INSERT))
    values = ", ".join(column.value for column in COLUMNS)
    for first in range(1, rows + 1, ROWS_PER_INSERT):
        numbers = f"SELECT {first} + step AS i FROM steps"
        yield f"INSERT INTO orders SELECT {values} FROM ({numbers}) numbers WHERE i <= {rows}"
    yield "ANALYZE TABLE orders"


def _row_text(text_type: str) -> str:
    """A row as text that MySQL and DuckDB spell alike, whichever types a loader chose."""

    def spelled(column: Column) -> str:
        value = column.name
        if column.warehouse_type.startswith(("DOUBLE", "DECIMAL")):
            value = f"CAST({value} AS DECIMAL(24,12))"
        text = f"CAST({value} AS {text_type})"
        if column.warehouse_type == "DATETIME":
            text = f"REPLACE({text}, '+00', '')"
        return f"COALESCE({text}, 'NULL')"

    return f"CONCAT_WS('|', {', '.join(map(spelled, COLUMNS))})"
