"""The broker under test, RingMQ or Apache RocketMQ, and the admin requests that the client has no call for."""

import json
import os
import random
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
# Every delay level takes SHORT_DELAY seconds, except level 2.
SHORT_DELAY, LEVEL_TWO_DELAY = 1, 3
# Long enough for a client that misses its 30 s timer and then its rebalance timer.
PATIENCE = 90


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


@dataclass(frozen=True)
class Response:
    code: int
    remark: str
    fields: dict[str, str]
    body: bytes


def ask(port: int, code: int, **fields: object) -> Response:
    ext_fields = {name: str(value) for name, value in fields.items()}
    request = json.dumps({"code": code, "language": "CPP", "version": 333, "extFields": ext_fields}).encode()
    with socket.create_connection((HOST, port), PATIENCE) as connection, connection.makefile("rb") as stream:
        connection.sendall(struct.pack(">II", 4 + len(request), len(request)) + request)
        length, header_length = struct.unpack(">II", stream.read(8))
        header = json.loads(stream.read(header_length))
        body = stream.read(length - 4 - header_length)
    return Response(header["code"], header.get("remark", ""), header.get("extFields", {}), body)


@dataclass(frozen=True)
class Broker:
    name_server_port: int

    @property
    def port(self) -> int:
        return self.name_server_port + 4

    @property
    def name_server(self) -> str:
        return f"{HOST}:{self.name_server_port}"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Starts on an empty store, and expects a clean stop."""
        assert "BROKER_PROGRAM" in os.environ, "BROKER_PROGRAM is not set; use tests/clients/run"
        log = Path("target/broker.log")
        with tempfile.TemporaryDirectory(prefix="ringmq-cpp-") as store, log.open("w") as output:
            command = [
                *(os.environ["BROKER_PROGRAM"], *os.environ["BROKER_ARGUMENTS"].split()),
                *("--storePathRootDir", store),
                *("--namesrvListenPort", str(self.name_server_port)),
                *("--listenPort", str(self.port)),
                *("--messageDelayLevel", f"{SHORT_DELAY}s {LEVEL_TWO_DELAY}s" + f" {SHORT_DELAY}s" * 16),
            ]
            with subprocess.Popen(command, stdout=output, stderr=output) as process:
                try:
                    wait_for("the ready line", lambda: process.poll() is not None or " is ready" in log.read_text())
                    assert process.poll() is None, f"the broker did not start:\n{log.read_text()}"
                    yield
                finally:
                    process.terminate()
        assert process.returncode == 0, f"the broker did not stop cleanly; see {log}"

    def create_topic(self, topic: str, queues: int) -> None:
        shape = {"readQueueNums": queues, "writeQueueNums": queues, "perm": 6, "topicFilterType": "SINGLE_TAG"}
        self._order(17, topic=topic, defaultTopic="TBW102", order="false", **shape)
        self.await_route(topic)

    def rewind(self, group: str, topic: str) -> None:
        self._order(222, group=group, topic=topic, timestamp=0, isForce="true")

    def await_route(self, topic: str) -> None:
        wait_for(f"a route to {topic}", lambda: ask(self.name_server_port, 105, topic=topic).code == 0)

    def committed_offset(self, group: str, topic: str) -> int:
        return int(ask(self.port, 14, consumerGroup=group, topic=topic, queueId=0).fields.get("offset", -1))

    def member_count(self, group: str) -> int:
        response = ask(self.port, 38, consumerGroup=group)
        return len(json.loads(response.body)["consumerIdList"]) if response.code == 0 else 0

    def _order(self, code: int, **fields: object) -> None:
        response = ask(self.port, code, **fields)
        assert response.code == 0, response


def free_ports() -> int:
    """Finds a free block, since a broker also takes the ports two below and one above its own."""
    while True:
        first = random.randrange(12_000, 28_000, 8)
        try:
            for port in range(first, first + 8):
                socket.create_server((HOST, port)).close()
        except OSError:
            continue
        return first
