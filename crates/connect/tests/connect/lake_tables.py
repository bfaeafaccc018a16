"""Writes Delta tables and partitioned Parquet folders into the current folder."""

import json
import shutil
import struct
import uuid
import zlib
from base64 import b85encode
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

Z85 = str.maketrans(
    digits + ascii_uppercase + ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~",
    digits + ascii_lowercase + ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#",
)


def entry(table: str, version: int, ending: str = "json") -> Path:
    return Path(f"{table}/_delta_log/{version:020}.{ending}")


def actions(table: str, version: int, kind: str) -> list[dict]:
    lines = map(json.loads, entry(table, version).read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


def commit(table: str, version: int, *lines: dict, ending: str = "json") -> None:
    entry(table, version, ending).write_text("\n".join(map(json.dumps, lines)))


def confirm(table: str, ids: list[int]) -> None:
    """For a log that was written here: `deltalake` has to read the same rows from it."""
    query = QueryBuilder().register("t", DeltaTable(table)).execute("SELECT id FROM t")
    assert sorted(pa.table(query.read_all())["id"].to_pylist()) == ids, table


def history() -> None:
    """Six versions, of which the first two are no longer in the log."""
    sites = ["eu", "eu", "a b/東=%20*", None]
    write_deltalake(
        "sales", pa.table({"id": [1, 2, 3, 4], "site": sites}), partition_by="site"
    )
    DeltaTable("sales").delete("id = 2")
    write_deltalake("sales", pa.table({"id": [5], "site": ["us"]}), mode="append")
    DeltaTable("sales").create_checkpoint()
    grown = pa.table({"id": [6], "site": ["eu"], "note": ["new"]})
    write_deltalake("sales", grown, mode="append", schema_mode="merge")
    DeltaTable("sales").update(new_values={"note": "changed"}, predicate="id = 5")
    DeltaTable("sales").optimize.compact()
    entry("sales", 0).unlink()
    entry("sales", 1).unlink()

    shutil.copytree("sales", "parts")
    rows = pq.read_table(whole := entry("parts", 2, "checkpoint.parquet"))
    for part, some in enumerate([rows[:3], rows[3:]], 1):
        pq.write_table(
            some, entry("parts", 2, f"checkpoint.{part:010}.{2:010}.parquet")
        )
    pq.write_table(rows[:1], entry("parts", 4, f"checkpoint.{1:010}.{2:010}.parquet"))
    whole.unlink()
    Path("parts/_delta_log/_last_checkpoint").unlink()
    confirm("parts", [1, 3, 4, 5, 6])

    shutil.copytree("sales", "vacuumed")
    DeltaTable("vacuumed").vacuum(0, dry_run=False, enforce_retention_duration=False)
    shutil.copytree("sales", "gap")
    entry("gap", 4).unlink()


def types() -> None:
    plain = {
        "tiny": pa.array([-128, None], pa.int8()),
        "long": [2**53 + 1, None],
        "real": pa.array([0.5, None], pa.float32()),
        "money": pa.array(
            [Decimal("12345678901234567890.05"), None], pa.decimal128(22, 2)
        ),
        "flag": [True, None],
        "day": [date(2027, 1, 31), None],
        "instant": [datetime(2027, 3, 14, 2, 30, 0, 123456, UTC), None],
        "clock": [datetime(2027, 3, 14, 2, 30), None],
    }
    others = {"bytes": [b"\xff\x00", None], "nested": [{"tags": ["a", None]}, None]}
    write_deltalake("types", pa.table(plain | others))
    write_deltalake(
        "typed_partitions", pa.table(plain | others), partition_by=list(plain)
    )


def widened() -> None:
    rows = {
        "id": pa.array([1], pa.int32()),
        "day": [date(2027, 1, 31)],
        "at": [{"zip": 7}],
    }
    write_deltalake("widened", pa.table(rows))
    [metadata] = actions("widened", 0, "metaData")
    grown = pa.table(
        {"id": [2**40], "day": [datetime(2027, 2, 1, 8)], "at": [{"zip": 8, "n": 9}]}
    )
    write_deltalake("wide", grown)
    [add], [wide] = actions("wide", 0, "add"), actions("wide", 0, "metaData")
    shutil.copy(f"wide/{add['path']}", "widened")
    features = ["timestampNtz", "typeWidening"]
    protocol = actions("wide", 0, "protocol")[0]
    commit(
        "widened",
        1,
        {
            "protocol": protocol
            | {"readerFeatures": features, "writerFeatures": features}
        },
        {"metaData": metadata | {"schemaString": wide["schemaString"]}},
        {"add": add},
    )


def mapped() -> None:
    rows = pa.table(
        {"id": [1, 2], "old": ["x", "y"], "at": [{"zip": 7}, None], "site": ["a", "b"]}
    )
    by_name = {"delta.columnMapping.mode": "name"}
    write_deltalake("mapped", rows, configuration=by_name, partition_by="site")
    [metadata] = actions("mapped", 0, "metaData")
    renamed = (
        metadata["schemaString"].replace('"old"', '"new"').replace('"zip"', '"code"')
    )
    commit("mapped", 1, {"metaData": metadata | {"schemaString": renamed}})
    confirm("mapped", [1, 2])

    by_id = {"configuration": {"delta.columnMapping.mode": "id"}}
    future = {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": ["catalogManaged"],
    }
    add = actions("mapped", 0, "add")[0]
    commit("mapped", 2, {"metaData": metadata | by_id})
    commit(
        "mapped",
        3,
        {"metaData": metadata},
        {"add": add | {"path": "%2E%2E/types/x.parquet"}},
    )
    commit("mapped", 4, {"protocol": future})


def bitmap(rows: list[int]) -> bytes:
    """A deletion vector of one array container. An even count of rows spares Z85 its padding."""
    head = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    return head + struct.pack(f"<{len(rows)}H", *rows)


def z85(data: bytes) -> str:
    return b85encode(data).decode().translate(Z85)


def deletions() -> None:
    """`deltalake` reads deletion vectors and sidecars, but writes neither."""
    settings = {"delta.enableDeletionVectors": "true"}
    write_deltalake("deleted", pa.table({"id": range(20_000)}), configuration=settings)
    [add] = actions("deleted", 0, "add")
    first, second, name = bitmap([0, 3]), bitmap([0, 3, 8192, 19_999]), uuid.UUID(int=7)
    Path("deleted/ab").mkdir()
    Path(f"deleted/ab/deletion_vector_{name}.bin").write_bytes(
        b"\x01"
        + struct.pack(">I", len(second))
        + second
        + struct.pack(">I", zlib.crc32(second))
    )
    inline = {"storageType": "i", "pathOrInlineDv": z85(first), "cardinality": 2}
    stored = {
        "storageType": "u",
        "pathOrInlineDv": "ab" + z85(name.bytes),
        "cardinality": 4,
    }
    before = add | {"deletionVector": inline | {"sizeInBytes": len(first)}}
    after = add | {"deletionVector": stored | {"sizeInBytes": len(second), "offset": 1}}
    commit("deleted", 1, {"remove": add}, {"add": before})
    commit("deleted", 2, {"add": after}, {"remove": before})
    kept = [n for n in range(20_000) if n not in (0, 3, 8192, 19_999)]
    confirm("deleted", kept)
    DeltaTable("deleted").create_checkpoint()

    shutil.copytree("deleted", "sidecars")
    Path("sidecars/_delta_log/_last_checkpoint").unlink()
    rows = pq.read_table(classic := entry("sidecars", 2, "checkpoint.parquet"))
    (sidecar := Path("sidecars/_delta_log/_sidecars/a.parquet")).parent.mkdir()
    pq.write_table(rows.select(["add", "remove"]), sidecar)
    features = ["deletionVectors", "v2Checkpoint"]
    [protocol] = actions("deleted", 0, "protocol")
    facts = {
        "path": sidecar.name,
        "sizeInBytes": sidecar.stat().st_size,
        "modificationTime": 0,
    }
    commit(
        "sidecars",
        2,
        {"checkpointMetadata": {"version": 2}},
        {
            "protocol": protocol
            | {"readerFeatures": features, "writerFeatures": features}
        },
        {"metaData": actions("deleted", 0, "metaData")[0]},
        {"sidecar": facts},
        ending=f"checkpoint.{name}.json",
    )
    for gone in [classic, entry("sidecars", 0), entry("sidecars", 1)]:
        gone.unlink()
    confirm("sidecars", kept)


def folders() -> None:
    """A file for each day. The second alone has `note`, and the last a wider `id`."""
    for day in range(40):
        rows = {
            "id": pa.array([day], pa.int32() if day < 39 else pa.int64()),
            "dt": [f"{day:03}"],
        }
        rows["site"] = pa.array([{0: None, 1: "a b/東"}.get(day, "eu")], pa.string())
        rows |= {"note": ["only here"]} if day == 1 else {}
        pq.write_to_dataset(pa.table(rows), "events", partition_cols=["dt", "site"])
    pq.write_metadata(pa.schema({"id": pa.int64()}), "events/_common_metadata")
    Path("events/_SUCCESS").touch()
    for value in [1, "one"]:
        pq.write_to_dataset(
            pa.table({"id": [value], "dt": [str(value)]}), "clash", ["dt"]
        )


for write in [history, types, widened, mapped, deletions, folders]:
    write()
