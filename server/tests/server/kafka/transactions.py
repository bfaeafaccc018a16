"""Tells readers of aborted and open transactions. The mock writes their markers, and no more."""

import socket
import struct
from collections.abc import Iterator

FETCH, INIT_PRODUCER = 1, 22
VERSIONS = {FETCH: 11, INIT_PRODUCER: 1}
"""The only layouts that are known here."""
TRANSACTIONAL, CONTROL = 0x10, 0x20


class Transactions:
    def __init__(self, broker: tuple[str, int]) -> None:
        self.broker = broker
        self.producers: dict[bytes, bytes] = {}
        """The id and the epoch that each transactional id has now."""

    def amend(self, key: int, body: bytes, reply: bytes) -> bytes:
        if key == INIT_PRODUCER:
            self.producers[body] = reply[10:20]
        if key != FETCH or body[16] == 0:
            return reply
        amended, at = bytearray(reply[:18]), 18
        for _ in range(number(reply, 14)):
            topic = reply[at : at + 2 + struct.unpack_from(">h", reply, at)[0]]
            at += len(topic) + 4
            amended += topic + reply[at - 4 : at]
            for _ in range(number(reply, at - 4)):
                # The mock gives one batch at a time.
                head, batch = (
                    reply[at : at + 30],
                    reply[at + 42 :][: number(reply, at + 38)],
                )
                at += 42 + len(batch)
                aborted = struct.pack(">i", 0)
                match self.fate(topic, head[:4], batch):
                    case "aborted":
                        aborted = struct.pack(">i", 1) + batch[43:51] + batch[:8]
                    case "open":
                        head, batch = head[:14] + batch[:8] + head[22:], b""
                amended += head + aborted + struct.pack(">ii", -1, len(batch)) + batch
        return bytes(amended)

    def fate(self, topic: bytes, partition: bytes, batch: bytes) -> str:
        if not batch or batch[22] & (TRANSACTIONAL | CONTROL) != TRANSACTIONAL:
            return "committed"
        is_current = batch[43:53] in self.producers.values()
        for later in self.batches_after(topic, partition, batch):
            if later[22] & CONTROL and later[43:53] == batch[43:53]:
                return "committed" if later[69] else "aborted"
        return "open" if is_current else "aborted"

    def batches_after(
        self, topic: bytes, partition: bytes, batch: bytes
    ) -> Iterator[bytes]:
        with (
            socket.create_connection(self.broker) as broker,
            broker.makefile("rb") as replies,
        ):
            while True:
                offset = struct.unpack_from(">q", batch)[0] + number(batch, 23) + 1
                request = struct.pack(
                    ">hhihiiiibi", FETCH, 4, 0, -1, -1, 0, 0, 1 << 20, 0, 1
                )
                request += topic + struct.pack(">i4sqi", 1, partition, offset, 1 << 20)
                broker.sendall(struct.pack(">i", len(request)) + request)
                if not (
                    batch := replies.read(number(replies.read(4), 0))[46 + len(topic) :]
                ):
                    return
                yield batch


def number(data: bytes, at: int) -> int:
    return max(0, int(struct.unpack_from(">i", data, at)[0]))
