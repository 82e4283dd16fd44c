"""Apache's C++ client, through its C interface. The slowest tests come first, so that they start first."""

import os
import time
from itertools import count, pairwise

import pytest
from rocketmq.client import Message, SendStatus
from rocketmq.ffi import MessageModel

from broker import LEVEL_TWO_DELAY, SHORT_DELAY, wait_for

# The broker's clock counts whole milliseconds.
TICK = 0.001


def ringmq_only(reason):
    return pytest.mark.skipif(os.environ["BROKER_NAME"] == "RocketMQ", reason=reason)


def numbered(prefix, total):
    return [f"{prefix}{n:02}" for n in range(total)]


def create_retry_topic(scene):
    """A group's very first member would not look for the retry topic that its heartbeat creates until 30 s later."""
    inbox = scene.consume()
    scene.broker.await_route(f"%RETRY%{scene.group}")
    scene.leave(inbox)


def consume_and_leave(scene, *bodies):
    scene.send_each(*bodies)
    inbox = scene.consume()
    scene.await_commit(len(bodies))
    scene.leave(inbox)


@ringmq_only("RocketMQ 5.5.1 throws on the last send-back, which names no originTopic, and makes no dead letter")
def test_a_message_becomes_a_dead_letter_after_16_retries(scene):
    create_retry_topic(scene)
    sent = scene.send(scene.message("poison", "red", "k", city="Oslo"))

    inbox = scene.consume(accept=lambda _: False)

    [dead] = scene.pull(f"%DLQ%{scene.group}", 1)
    assert (dead.body, dead.tags, dead.keys, dead.city, dead.id) == ("poison", "red", "k", "Oslo", sent.msg_id)
    assert [delivery.retries for delivery in inbox.deliveries] == list(range(17))


def test_a_reset_rewinds_a_live_consumer(scene):
    scene.send_each("a", "b")
    inbox = scene.consume()
    scene.await_commit(2)

    scene.broker.rewind(scene.group, scene.topic)
    # RocketMQ leaves a waiting pull alone until a message wakes it.
    scene.send_each("wake")

    wait_for("a second delivery of each", lambda: inbox.bodies()[:5] == ["a", "a", "b", "b", "wake"])


def test_a_reset_rewinds_a_group_that_is_offline(scene):
    consume_and_leave(scene, "a", "b")

    scene.broker.rewind(scene.group, scene.topic)

    assert scene.consume().bodies(2) == ["a", "b"]


def test_a_group_resumes_from_its_commit(scene):
    consume_and_leave(scene, "old0", "old1")
    scene.send_each("new")

    inbox = scene.consume()

    scene.await_commit(3)
    assert inbox.bodies() == ["new"]


def test_a_failed_message_comes_back_later(scene):
    create_retry_topic(scene)
    sent = scene.send(scene.message("flaky", "red"))

    got = scene.consume(accept=lambda delivery: delivery.retries == 2).wait(3)

    assert [(d.retries, d.topic, d.tags, d.id) for d in got] == [(n, scene.topic, "red", sent.msg_id) for n in range(3)]
    assert all(later.at - earlier.at >= SHORT_DELAY - TICK for earlier, later in pairwise(got))


def test_clustering_members_share_the_queues(scene):
    scene.broker.create_topic(scene.topic, queues=2)
    members = [scene.consume(), scene.consume()]
    scene.await_members(2)
    rounds = map(str, count())

    def a_round_is_split():
        body = next(rounds)
        scene.send_each(body, body)
        wait_for(f"round {body}", lambda: sum(member.bodies().count(body) for member in members) >= 2)
        return [member.bodies().count(body) for member in members] == [1, 1]

    # Until both have rebalanced, one may hold both queues.
    wait_for("a round that is split between the members", a_round_is_split)


def test_broadcasting_members_each_get_everything(scene):
    members = [scene.consume(model=MessageModel.BROADCASTING) for _ in range(2)]

    # A member starts from the end of the queue, whenever it first looks.
    def both_listen():
        scene.send_each("early")
        return all(member.deliveries for member in members)

    wait_for("both members to listen", both_listen)
    scene.send_each(*numbered("m", 6))

    for member in members:
        wait_for("every message", lambda member=member: member.bodies()[-6:] == numbered("m", 6))


def test_an_orderly_consumer_gets_each_queue_in_order(scene):
    scene.broker.create_topic(scene.topic, queues=2)
    for a, b in zip(numbered("a", 20), numbered("b", 20), strict=True):
        scene.producer.send_orderly(scene.message(a), 0)
        scene.producer.send_orderly(scene.message(b), 1)

    got = scene.consume(orderly=True).wait(40)

    assert [d.body for d in got if d.queue_id == 0] == numbered("a", 20)
    assert [d.body for d in got if d.queue_id == 1] == numbered("b", 20)


def test_tags_choose_messages(scene):
    for tag in ["red", "green", "blue"]:
        scene.send(scene.message(tag, tag))

    inbox = scene.consume("red || blue")

    scene.await_commit(3)
    assert inbox.bodies() == ["blue", "red"]


def test_a_delayed_message_waits_for_its_level(scene):
    inbox = scene.consume()
    scene.send_each("now")
    inbox.wait(1)
    message = scene.message("later", "red")
    message.set_delay_time_level(2)
    sent_at = time.time()

    sent = scene.send(message)

    got = inbox.wait(2)[1]
    assert (got.topic, got.tags, got.id) == (scene.topic, "red", sent.msg_id)
    assert got.at - sent_at >= LEVEL_TWO_DELAY - TICK


def test_a_sync_send_keeps_every_field(scene):
    sent = scene.send(scene.message("héllo", "red", "k1 k2", city="杭州"))

    [got] = scene.consume().wait(1)

    assert (got.body, got.tags, got.keys, got.city, got.id) == ("héllo", "red", "k1 k2", "杭州", sent.msg_id)


def test_the_first_send_creates_a_topic(scene):
    message = Message(f"{scene.topic}_new")
    message.set_body("first")

    scene.send(message)

    assert [d.body for d in scene.pull(f"{scene.topic}_new", 1)] == ["first"]


def test_async_sends_each_get_an_offset(scene):
    outcomes = []
    messages = [scene.message(body) for body in numbered("m", 3)]

    for message in messages:
        scene.producer.send_async(message, outcomes.append, outcomes.append)

    wait_for("the callbacks", lambda: len(outcomes) == 3)
    assert sorted((sent.status, sent.offset) for sent in outcomes) == [(SendStatus.OK, n) for n in range(3)]
    assert sorted(d.body for d in scene.pull(scene.topic, 3)) == numbered("m", 3)


def test_one_way_sends_arrive(scene):
    for body in numbered("m", 5):
        scene.producer.send_oneway(scene.message(body))

    assert sorted(d.body for d in scene.pull(scene.topic, 5)) == numbered("m", 5)


@ringmq_only("RocketMQ reads this client's batch=1 as false, and stores the encoded batch as one message")
def test_a_batch_takes_consecutive_offsets(scene):
    scene.send_each("before")

    sent = scene.producer.send_batch([scene.message("a", "A"), scene.message("b", "B")])

    assert (sent.status, sent.offset) == (SendStatus.OK, 1)
    got = scene.pull(scene.topic, 3)
    assert [(d.queue_offset, d.body, d.tags) for d in got] == [(0, "before", ""), (1, "a", "A"), (2, "b", "B")]


def test_a_compressed_body_comes_back_whole(scene):
    body = "compressible " * 5_000

    scene.send_each(body)

    [got] = scene.pull(scene.topic, 1)
    assert got.body == body
    assert got.store_size < len(body)


def test_a_pull_pages_through_a_tag(scene):
    for n, tag in enumerate(["red", "green", "green", "red", "red"]):
        scene.send(scene.message(f"{tag}{n}", tag))

    assert [d.body for d in scene.pull(scene.topic, 3, "red")] == ["red0", "red3", "red4"]
