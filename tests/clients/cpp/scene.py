"""One test's own topic, group and clients."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_void_p
from dataclasses import dataclass
from uuid import uuid4

from rocketmq.client import Message, Producer, PullConsumer, PushConsumer, RecvMessage, SendResult, SendStatus
from rocketmq.ffi import MessageModel, dll

from broker import PATIENCE, Broker, wait_for

CONSUME_SUCCESS, RECONSUME_LATER = 0, 1


@dataclass(frozen=True)
class Delivery:
    """A copy of a message, since the library frees its own after the callback."""

    topic: str
    body: str
    tags: str
    keys: str
    id: str
    city: str
    queue_id: int
    queue_offset: int
    store_size: int
    retries: int
    at: float

    @staticmethod
    def of(message: RecvMessage) -> "Delivery":
        return Delivery(
            topic=message.topic,
            body=message.body.decode(),
            tags=message.tags.decode(),
            keys=message.keys.decode(),
            id=message.id,
            city=message.get_property("city").decode(),
            queue_id=message.queue_id,
            queue_offset=message.queue_offset,
            store_size=message.store_size,
            retries=message.reconsume_times,
            at=time.time(),
        )


class Inbox:
    """A push consumer, and what it has been given."""

    def __init__(self, consumer: PushConsumer, accept: Callable[[Delivery], bool]) -> None:
        self.consumer = consumer
        self.deliveries: list[Delivery] = []
        self._accept = accept

    def on_message(self, _consumer: int, handle: int) -> int:
        delivery = Delivery.of(RecvMessage(handle))
        self.deliveries.append(delivery)
        return CONSUME_SUCCESS if self._accept(delivery) else RECONSUME_LATER

    def wait(self, count: int) -> list[Delivery]:
        """Returns every delivery so far, once there are at least so many."""
        wait_for(f"{count} messages", lambda: len(self.deliveries) >= count)
        return list(self.deliveries)

    def bodies(self, count: int = 0) -> list[str]:
        return sorted(delivery.body for delivery in self.wait(count))


class Scene:
    def __init__(self, broker: Broker, name: str, cleanup: ExitStack) -> None:
        self.broker = broker
        self.topic = name
        self.group = f"{name}_group"
        self._cleanup = cleanup
        broker.create_topic(self.topic, queues=1)
        self.producer = Producer(f"{name}_producers", timeout=PATIENCE * 1000)
        dll.SetProducerInstanceName(c_void_p(self.producer._handle), uuid4().hex.encode())
        self._start(self.producer)

    def message(self, body: str, tags: str = "", keys: str = "", **properties: str) -> Message:
        message = Message(self.topic)
        message.set_body(body)
        for name, value in {"TAGS": tags, "KEYS": keys, **properties}.items():
            if value:
                message.set_property(name, value)
        return message

    def send(self, message: Message) -> SendResult:
        result = self.producer.send_sync(message)
        assert result.status == SendStatus.OK
        return result

    def send_each(self, *bodies: str) -> None:
        for body in bodies:
            self.send(self.message(body))

    def consume(
        self,
        tags: str = "*",
        accept: Callable[[Delivery], bool] = lambda _: True,
        orderly: bool = False,
        model: MessageModel = MessageModel.CLUSTERING,
    ) -> Inbox:
        consumer = PushConsumer(self.group, orderly, model)
        consumer.set_instance_name(uuid4().hex)
        inbox = Inbox(consumer, accept)
        # PushConsumer.subscribe refuses a message by raising through ctypes, which then returns
        # an undefined status to the library.
        assert dll.Subscribe(consumer._handle, self.topic.encode(), tags.encode()) == 0
        consumer._register_callback(inbox.on_message)
        self._start(consumer)
        return inbox

    def leave(self, inbox: Inbox) -> None:
        inbox.consumer.shutdown()
        self.await_members(0)

    def pull(self, topic: str, count: int, tags: str = "*") -> list[Delivery]:
        """Reads a topic from its start, once it exists, until at least so many messages have come."""
        self.broker.await_route(topic)
        consumer = PullConsumer(f"{self.group}_pull")
        self._start(consumer)
        pulled: list[Delivery] = []

        def pull_more() -> bool:
            pulled.extend(Delivery.of(message) for message in consumer.pull(topic, tags, max_num=2))
            return len(pulled) >= count

        wait_for(f"{count} messages in {topic}", pull_more)
        return pulled

    def await_commit(self, offset: int) -> None:
        """Waits for the group's offset in queue 0, below which nothing more can be delivered."""
        wait_for(f"a commit of {offset}", lambda: self.broker.committed_offset(self.group, self.topic) == offset)

    def await_members(self, count: int) -> None:
        wait_for(f"{count} members", lambda: self.broker.member_count(self.group) == count)

    def _start(self, client: Producer | PushConsumer | PullConsumer) -> None:
        client.set_namesrv_addr(self.broker.name_server)
        client.start()
        self._cleanup.callback(client.shutdown)
