import os
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from broker import Broker, free_ports
from scene import Scene

PORT_VARIABLE = "TEST_NAME_SERVER_PORT"


def pytest_configure(config: pytest.Config) -> None:
    """The first process runs the broker, and the workers that it starts inherit the port."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        broker = Broker(free_ports())
        os.environ[PORT_VARIABLE] = str(broker.name_server_port)
        stack = ExitStack()
        stack.enter_context(broker.running())
        config.add_cleanup(stack.close)


@pytest.fixture
def scene(request: pytest.FixtureRequest) -> Iterator[Scene]:
    with ExitStack() as cleanup:
        yield Scene(Broker(int(os.environ[PORT_VARIABLE])), request.node.name, cleanup)
