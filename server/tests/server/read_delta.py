"""Prints a Delta table's column types, then its rows, with their parts joined by `|`."""

import os
import sys

from deltalake import DeltaTable


def show(value: object) -> str:
    if value is None:
        return "NULL"
    return value.hex() if isinstance(value, bytes) else str(value)


def main(folder: str) -> None:
    table = DeltaTable(folder).to_pyarrow_table()
    print("|".join(f"{field.name} {field.type}" for field in table.schema))
    for line in sorted("|".join(map(show, row.values())) for row in table.to_pylist()):
        print(line)
    sys.stdout.flush()
    # The libraries' threads can abort the interpreter while it shuts down.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
