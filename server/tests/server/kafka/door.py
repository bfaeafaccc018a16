"""TLS, SASL and new topics in front of a mock broker. librdkafka signs in through it too."""

import base64
import contextlib
import hashlib
import hmac
import os
import socket
import ssl
import struct
import threading
from collections.abc import Callable, Generator
from typing import BinaryIO

import transactions

HANDSHAKE, VERSIONS, CREATE_TOPICS, AUTHENTICATE = 17, 18, 19, 36
DEFAULT_PARTITIONS = 3
UNSUPPORTED_MECHANISM, AUTHENTICATION_FAILED = 33, 58
MECHANISMS = [b"PLAIN", b"SCRAM-SHA-256", b"SCRAM-SHA-512"]

Create = Callable[[str, int], None]
Dialogue = Generator[bytes, bytes, bytes | None]
"""Is sent the client's words, and ends with its last answer, or with none for a refusal."""


class Door:
    def __init__(
        self, broker: str, certificate: str, key: str, password: str, create: Create
    ) -> None:
        self.create = create
        self.broker = ("127.0.0.1", int(broker.rpartition(":")[2]))
        self.transactions = transactions.Transactions(self.broker)
        self.password = password.encode()
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(certificate, key)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        while True:
            client, _ = self.listener.accept()
            threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            contextlib.suppress(OSError, struct.error),
            self.tls.wrap_socket(client, server_side=True) as secured,
            socket.create_connection(self.broker) as broker,
            secured.makefile("rwb") as outside,
            broker.makefile("rwb") as inside,
        ):
            self.relay(outside, inside)

    def relay(self, outside: BinaryIO, inside: BinaryIO) -> None:
        is_in = False
        while True:
            request = read(outside)
            key, _, number, name_length = struct.unpack_from(">hh4sh", request)
            body = request[10 + name_length :]
            if key == HANDSHAKE:
                dialogue = (
                    self.plain() if body[2:] == b"PLAIN" else self.scram(body[2:])
                )
                next(dialogue)
                error = 0 if body[2:] in MECHANISMS else UNSUPPORTED_MECHANISM
                names = b"".join(struct.pack(">h", len(it)) + it for it in MECHANISMS)
                write(
                    outside, number + struct.pack(">hi", error, len(MECHANISMS)) + names
                )
            elif key == AUTHENTICATE:
                try:
                    answer = dialogue.send(body[4:])
                except StopIteration as end:
                    answer, is_in = end.value, end.value is not None
                error, answer = (
                    (AUTHENTICATION_FAILED, b"") if answer is None else (0, answer)
                )
                write(
                    outside,
                    number + struct.pack(">hhi", error, -1, len(answer)) + answer,
                )
            elif key == CREATE_TOPICS and is_in:
                end = 6 + struct.unpack_from(">h", body, 4)[0]
                [partitions] = struct.unpack_from(">i", body, end)
                self.create(
                    body[6:end].decode(),
                    DEFAULT_PARTITIONS if partitions < 0 else partitions,
                )
                write(
                    outside, number + bytes(4) + body[:end] + struct.pack(">hh", 0, -1)
                )
            elif key == VERSIONS or is_in:
                write(inside, request)
                reply = self.transactions.amend(key, body, read(inside))
                write(outside, offered(reply) if key == VERSIONS else reply)
            else:
                return

    def plain(self) -> Dialogue:
        words = yield b""
        return b"" if words == b"\0a=b,c\0" + self.password else None

    def scram(self, mechanism: bytes) -> Dialogue:
        digest = "sha" + mechanism[-3:].decode()
        opening = (yield b"").removeprefix(b"n,,")
        user, nonce = opening.split(b",")
        salt = os.urandom(16)
        challenge = b"%sdoor,s=%s,i=4096" % (nonce, base64.b64encode(salt))
        answer, _, proof = (yield challenge).partition(b",p=")
        transcript = b",".join([opening, challenge, answer])
        salted = hashlib.pbkdf2_hmac(digest, self.password, salt, 4096)
        key = hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(hashlib.new(digest, key).digest(), transcript, digest)
        expected = bytes(a ^ b for a, b in zip(key, signature, strict=True))
        if user != b"n=a=3Db=2Cc" or base64.b64decode(proof) != expected:
            return None
        own = hmac.digest(
            hmac.digest(salted, b"Server Key", digest), transcript, digest
        )
        return b"v=" + base64.b64encode(own)


def offered(versions: bytes) -> bytes:
    number, error, count = struct.unpack_from(">4shi", versions)
    if error:
        return versions
    own = [*struct.iter_unpack(">3h", versions[10:][: 6 * count])]
    own += [(HANDSHAKE, 0, 1), (AUTHENTICATE, 0, 0), (CREATE_TOPICS, 4, 4)]
    capped = [
        (key, least, transactions.VERSIONS.get(key, most)) for key, least, most in own
    ]
    listed = b"".join(struct.pack(">3h", *it) for it in capped)
    return (
        struct.pack(">4shi", number, error, len(own))
        + listed
        + versions[10 + 6 * count :]
    )


def read(stream: BinaryIO) -> bytes:
    return stream.read(struct.unpack(">i", stream.read(4))[0])


def write(stream: BinaryIO, frame: bytes) -> None:
    stream.write(struct.pack(">i", len(frame)) + frame)
    stream.flush()
