"""Times reads of a topic of JSON on librdkafka's mock cluster, beside a plain Python client."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import ctypes
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import confluent_kafka
import duckdb
import pyarrow
import pyarrow.parquet

from cases import Case
from lakes import ORDERS, checksum_of, found, generate, parse_options, report
from loads import OURS
from peers import Copy, Peer
from product import Job

TOPIC = "orders"
MESSAGES_PER_PARTITION = 25_000
"""The mock keeps only 5 MiB of a partition."""
RECORDS_PER_FILE = 100_000
READER: dict[str, object] = {"connector": "kafka", "datasource": "shop", "table": TOPIC}


def main() -> None:
    options = parse_options(__doc__, [10_000, 1_000_000])
    for rows in options.rows:
        orders, partitions = generate(rows), max(3, -(-rows // MESSAGES_PER_PARTITION))
        with cluster(partitions) as brokers:
            produce(brokers, orders, partitions)
            job = Job(ORDERS, ("connector", READER), source_url=f"kafka://{brokers}")
            python: dict[str, Peer] = {"Python": partial(copy, brokers, partitions, rows)}
            title = f"Kafka, JSON in LZ4, {partitions} partitions"
            report(Case(title, {OURS: job}, python, checksum_of(orders), found), options)


@contextmanager
def cluster(partitions: int) -> Iterator[str]:
    """Gives the address of a broker on loopback that has the topic."""
    libraries = Path(confluent_kafka.__file__).parent.with_name("confluent_kafka.libs")
    library = ctypes.CDLL(str(next(libraries.glob("librdkafka*"))))
    library.rd_kafka_conf_new.restype = ctypes.c_void_p
    library.rd_kafka_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    quiet, no_room = ctypes.c_void_p(library.rd_kafka_conf_new()), ctypes.c_size_t(0)
    library.rd_kafka_conf_set(quiet, b"log_level", b"0", None, no_room)
    owner = ctypes.c_void_p(library.rd_kafka_new(0, quiet, None, no_room))
    mock = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(owner, 1))
    try:
        library.rd_kafka_mock_topic_create(mock, TOPIC.encode(), partitions, 1)
        yield library.rd_kafka_mock_cluster_bootstraps(mock).decode()
    finally:
        library.rd_kafka_mock_cluster_destroy(mock)
        library.rd_kafka_destroy(owner)


def produce(brokers: str, orders: pyarrow.Table, partitions: int) -> None:
    with duckdb.connect() as engine:
        engine.register("orders", orders)
        records = [text for (text,) in engine.sql("SELECT to_json(o) FROM orders o").fetchall()]
    settings = {"bootstrap.servers": brokers, "compression.type": "lz4", "linger.ms": 100}
    producer = confluent_kafka.Producer(settings | {"log_level": 0})
    for partition in range(partitions):
        for record in records[partition::partitions]:
            producer.produce(TOPIC, record, partition=partition)
        producer.flush()


def copy(brokers: str, partitions: int, rows: int, folder: Path) -> Copy:
    # By default it rests for a second whenever its queue is full, which would flatter Headrace.
    settings = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 10, "log_level": 0}

    def run() -> None:
        own = {"bootstrap.servers": brokers, "group.id": "bench", "enable.auto.commit": False}
        consumer = confluent_kafka.Consumer(settings | own)
        consumer.assign([confluent_kafka.TopicPartition(TOPIC, it, 0) for it in range(partitions)])
        for first in range(0, rows, RECORDS_PER_FILE):
            messages = consumer.consume(min(RECORDS_PER_FILE, rows - first), 60)
            table = pyarrow.Table.from_pylist([json.loads(it.value() or "") for it in messages])
            pyarrow.parquet.write_table(table, folder / f"{first}.parquet")

    pyarrow.Table.from_pylist([{"warm": 1}])  # The first call imports pandas, if it is there.
    return run


if __name__ == "__main__":
    main()
