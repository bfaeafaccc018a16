"""The benchmark's tables, the same on every run, and their checksums."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

from dataclasses import dataclass

import duckdb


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

ORDERS = [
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

KEY = ORDERS[0]

_KINDS = [
    ("INT", "INT", "{}"),
    ("VARCHAR(12)", "STRING", "CONCAT('v', {})"),
    ("DECIMAL(12,2)", "DECIMAL(12,2)", "{} / 100"),
    ("DATETIME", "DATETIME", "TIMESTAMP '2026-01-01 00:00:00' + INTERVAL {} MINUTE"),
]
WIDE = [KEY] + [
    Column(f"c{n}", mysql, warehouse, value.format(_scatter(str(n), 10 ** (n % 5 + 1))))
    for n in range(1, 200)
    for mysql, warehouse, value in [_KINDS[n % len(_KINDS)]]
]

_PARAGRAPH = ", ' ', ".join(f"SHA2(CONCAT({n}, i), 256)" for n in range(12))
LONG_TEXT = [
    KEY,
    Column("body", "MEDIUMTEXT", "STRING", f"REPEAT(CONCAT({_PARAGRAPH}), {_scatter('', 50)})"),
]

Checksum = tuple[int, int]
"""The number of rows, and the sum of a 60-bit hash of each whole row."""


def checksum(engine: duckdb.DuckDBPyConnection, relation: str, columns: list[Column]) -> Checksum:
    """The sum over what DuckDB reads as `relation`."""
    row_hash = f"CAST('0x' || left(sha256({row_text(columns, 'VARCHAR')}), 15) AS BIGINT)"
    engine.execute("SET TimeZone = 'UTC'")
    [(count, total)] = engine.execute(
        f"SELECT count(*), sum({row_hash}) FROM {relation}"
    ).fetchall()
    return count, total


def row_text(columns: list[Column], text_type: str) -> str:
    """A row as text that MySQL and DuckDB spell alike, whichever types a loader chose."""

    def spelled(column: Column) -> str:
        value = column.name
        if column.warehouse_type.startswith("DECIMAL"):
            # Peers take a CSV file's decimals for doubles.
            value = f"CAST({value} AS {column.warehouse_type})"
        if column.warehouse_type.startswith(("DOUBLE", "DECIMAL")):
            value = f"CAST({value} AS DECIMAL(24,12))"
        text = f"CAST({value} AS {text_type})"
        if column.warehouse_type == "DATETIME":
            text = f"REPLACE({text}, '+00', '')"
        return f"COALESCE({text}, 'NULL')"

    return f"CONCAT_WS('|', {', '.join(map(spelled, columns))})"
