"""librdkafka's mock cluster on loopback, with librdkafka as its producer and consumer.

It prints the brokers' addresses, and then answers each line of JSON with one. Given a certificate,
a key and a password, it has one broker behind a door that asks for TLS and SASL, and that
keeps what is not committed from readers.
"""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any

import confluent_kafka as kafka
from door import Door

LIBRARIES = Path(kafka.__file__).parent.with_name("confluent_kafka.libs")
library = ctypes.CDLL(str(next(LIBRARIES.glob("librdkafka*"))))
library.rd_kafka_conf_new.restype = ctypes.c_void_p
library.rd_kafka_new.restype = ctypes.c_void_p
library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p


class Cluster:
    def __init__(self, brokers: int) -> None:
        quiet, no_room = (
            ctypes.c_void_p(library.rd_kafka_conf_new()),
            ctypes.c_size_t(0),
        )
        library.rd_kafka_conf_set(quiet, b"log_level", b"0", None, no_room)
        owner = ctypes.c_void_p(library.rd_kafka_new(0, quiet, None, no_room))
        self.mock = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(owner, brokers))
        self.brokers = library.rd_kafka_mock_cluster_bootstraps(self.mock).decode()
        self.settings: dict[str, Any] = {"log_level": 0, "retry.backoff.ms": 5}
        self.producers: dict[str, kafka.Producer] = {}

    def lock(self, certificate: str, key: str, password: str) -> None:
        door = Door(self.brokers, certificate, key, password, self.create)
        self.call("broker_set_host_port", 1, "127.0.0.1", door.port)
        self.brokers = f"127.0.0.1:{door.port}"
        self.settings |= {
            "security.protocol": "sasl_ssl",
            "ssl.ca.pem": Path(certificate).read_text(),
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": "a=b,c",
            "sasl.password": password,
        }

    def create(self, topic: str, partitions: int) -> None:
        self.call("topic_create", topic, partitions, 1)

    def call(self, name: str, *arguments: Any) -> None:
        given = [it.encode() if isinstance(it, str) else it for it in arguments]
        getattr(library, f"rd_kafka_mock_{name}")(self.mock, *given)

    def expire(self, topic: str, partition: int, before: int) -> None:
        self.call("partition_delete_records", topic, partition, ctypes.c_int64(before))

    def fail(self, request: int, codes: list[int]) -> None:
        errors = (ctypes.c_int * len(codes))(*codes)
        self.call(
            "push_request_errors_array", request, ctypes.c_size_t(len(codes)), errors
        )

    def produce(self, topic: str, messages: list[dict[str, Any]], how: str) -> None:
        """`how` is a compression, or `commit` or `abort` for a transaction."""
        is_transaction = how in ["commit", "abort"]
        name = "transactions" if is_transaction else how
        if name not in self.producers:
            own = (
                {"transactional.id": "tests"}
                if is_transaction
                else {"compression.type": how}
            )
            self.producers[name] = kafka.Producer(self.connection() | own)
            if is_transaction:
                self.producers[name].init_transactions(30)
        producer = self.producers[name]
        producer.list_topics(topic, 30)
        failures: list[object] = []
        if is_transaction:
            producer.begin_transaction()
        for message in messages:
            producer.produce(
                topic, on_delivery=lambda it, _: failures.append(it), **message
            )
        assert producer.flush(30) == 0 and not any(failures), failures
        if is_transaction:
            getattr(producer, f"{how}_transaction")(30)

    def consume(self, topic: str, isolation: str) -> list[dict[str, Any]]:
        """In each partition's order."""
        own = {
            "group.id": "tests",
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
        }
        own |= {"enable.auto.commit": False, "isolation.level": isolation}
        consumer = kafka.Consumer(self.connection() | own)
        unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
        consumer.assign(
            [kafka.TopicPartition(topic, it, kafka.OFFSET_BEGINNING) for it in unread]
        )
        found = []
        while unread:
            message = consumer.poll(30)
            assert message is not None
            if message.error():
                unread.discard(message.partition())
                continue
            key, value = (it and it.decode() for it in [message.key(), message.value()])
            found.append({"partition": message.partition(), "key": key, "value": value})
        consumer.close()
        return found

    def connection(self) -> dict[str, Any]:
        # This partitioner is that of Kafka's own producer.
        return self.settings | {
            "bootstrap.servers": self.brokers,
            "partitioner": "murmur2_random",
        }


def main() -> None:
    cluster = Cluster(1 if sys.argv[1:] else 3)
    if sys.argv[1:]:
        cluster.lock(*sys.argv[1:])
    print(json.dumps(cluster.brokers), flush=True)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(cluster, method)(*arguments)), flush=True)


main()
