"""Writes a Parquet file's rows as a table in the folder `table`, partitioned by `qty`."""

import sys
from pathlib import Path

import pyarrow.parquet as pq

rows = pq.ParquetFile("rows.parquet").read()
if sys.argv[1] == "delta":
    from deltalake import write_deltalake

    write_deltalake("table", rows, partition_by="qty")
elif rows.num_rows > 0:
    pq.write_to_dataset(rows, "table", partition_cols=["qty"])
else:
    Path("table/qty=1").mkdir(parents=True)
    pq.write_table(rows.drop_columns("qty"), "table/qty=1/empty.parquet")
