package clients

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

func TestClusteringMembersShareTheQueues(t *testing.T) {
	s := newScene(t, 2)
	first, second := s.consume(), s.consume()
	s.awaitMembers(2)

	// Until both have rebalanced, one may hold both queues.
	round := 0
	s.await("a round that is split between the members", func() bool {
		round++
		body := strconv.Itoa(round)
		s.sendEach(body, body)
		count := func(in *inbox) int {
			return len(slices.DeleteFunc(bodies(in.all()), func(other string) bool { return other != body }))
		}
		s.await("round "+body, func() bool { return count(first)+count(second) >= 2 })
		return count(first) == 1 && count(second) == 1
	})
}

func TestBroadcastingMembersEachGetEverything(t *testing.T) {
	s := newScene(t, 2)
	broadcasting := consumer.WithConsumerModel(consumer.BroadCasting)
	first, second := s.consume(broadcasting), s.consume(broadcasting)

	s.sendEach(numbered("m", 6)...)

	first.expect(numbered("m", 6)...)
	second.expect(numbered("m", 6)...)
}

// consumeAndLeave has the group take these messages, and leaves it with no members.
func (s *scene) consumeAndLeave(bodies ...string) {
	s.Helper()
	s.sendEach(bodies...)
	in := s.consume()
	in.expect(bodies...)
	s.awaitCommit(len(bodies))
	check(s.T, in.Shutdown())
	s.awaitMembers(0)
}

func TestAGroupResumesFromItsCommit(t *testing.T) {
	s := newScene(t, 1)
	s.consumeAndLeave("old0", "old1")

	s.sendEach("new")

	in := s.consume()
	s.awaitCommit(3)
	in.expect("new")
}

func TestFromLastOffsetReplaysAYoungTopic(t *testing.T) {
	s := newScene(t, 1)
	s.sendEach("a", "b")

	s.consume(consumer.WithConsumeFromWhere(consumer.ConsumeFromLastOffset)).expect("a", "b")
}

func TestANewGroupStartsFromItsTimestamp(t *testing.T) {
	if isPeer {
		t.Skip("RocketMQ replays a young topic whatever the timestamp")
	}
	s := newScene(t, 1)
	s.sendEach("old")
	start := time.Now().Truncate(time.Second).Add(2 * time.Second)
	s.await("the starting time", func() bool { return time.Now().After(start) })
	s.sendEach("new")

	in := s.consume(consumer.WithConsumeFromWhere(consumer.ConsumeFromTimestamp),
		consumer.WithConsumeTimestamp(start.UTC().Format("20060102150405")))

	s.awaitCommit(2)
	in.expect("new")
}

func TestTagsChooseMessages(t *testing.T) {
	s := newScene(t, 1)
	for _, tag := range []string{"red", "green", "blue"} {
		s.send(s.message(tag).WithTag(tag))
	}

	in := s.subscribe(s.topic, consumer.MessageSelector{Type: consumer.TAG, Expression: "red || blue"}, accept)

	s.awaitCommit(3)
	in.expect("red", "blue")
}

func TestATagNeedNotBeASCII(t *testing.T) {
	if isPeer {
		t.Skip("RocketMQ trusts this client's tag hashes, which differ from its own outside ASCII")
	}
	s := newScene(t, 1)
	s.send(s.message("tagged").WithTag("红色"))

	s.subscribe(s.topic, consumer.MessageSelector{Type: consumer.TAG, Expression: "红色"}, accept).expect("tagged")
}

func TestSQLChoosesMessages(t *testing.T) {
	s := newScene(t, 1)
	for _, price := range []string{"5", "15", "", "25", "20"} {
		message := s.message("price " + price).WithTag("sale")
		message.WithProperty("price", price)
		s.send(message)
	}

	filter := consumer.MessageSelector{Type: consumer.SQL92, Expression: "TAGS = 'sale' AND price BETWEEN 10 AND 20"}
	in := s.subscribe(s.topic, filter, accept)

	s.awaitCommit(5)
	in.expect("price 15", "price 20")
}

func TestAnOrderlyConsumerGetsEachKeyInOrder(t *testing.T) {
	s := newScene(t, 2)
	s.producer = s.newProducer(producer.WithQueueSelector(producer.NewHashQueueSelector()))
	for n := range 40 {
		for _, key := range []string{"a", "b"} {
			s.send(s.message(key + strconv.Itoa(n)).WithShardingKey(key))
		}
	}

	got := map[string][]string{}
	for _, d := range s.consume(consumer.WithConsumerOrder(true)).await(80) {
		got[d.GetShardingKey()] = append(got[d.GetShardingKey()], string(d.Body))
	}

	equal(t, got, map[string][]string{"a": numbered("a", 40), "b": numbered("b", 40)})
}

func TestNamespacesKeepATopicApart(t *testing.T) {
	s := newScene(t, 1)
	for _, namespace := range []string{"east", "west"} {
		s.createTopic(namespace+"%"+s.topic, 1)
		s.producer = s.newProducer(producer.WithNamespace(namespace))
		s.sendEach(namespace)
	}

	s.consume(consumer.WithNamespace("east")).expect("east")
	s.consume(consumer.WithNamespace("west")).expect("west")
}

func (s *scene) rewind() {
	s.Helper()
	s.order(resetOffset, fields{"topic": s.topic, "group": s.group, "timestamp": "0", "isForce": "true"})
}

func TestAResetRewindsALiveConsumer(t *testing.T) {
	s := newScene(t, 1)
	s.sendEach("a", "b")
	in := s.consume()
	s.awaitCommit(2)

	s.rewind()
	// RocketMQ leaves a waiting pull alone until a message wakes it.
	s.sendEach("wake")

	s.await("a second delivery of each", func() bool {
		return strings.HasPrefix(strings.Join(sorted(bodies(in.all())), " "), "a a b b wake")
	})
}

func TestAResetRewindsAGroupThatIsOffline(t *testing.T) {
	s := newScene(t, 1)
	s.consumeAndLeave("a", "b")

	s.rewind()

	s.consume().expect("a", "b")
}

func TestAPullIsFilteredByTheBrokerAndItsOffsetIsKept(t *testing.T) {
	s := newScene(t, 1)
	for n, tag := range []string{"green", "green", "red", "red"} {
		s.send(s.message(tag + strconv.Itoa(n)).WithTag(tag))
	}
	puller, err := rocketmq.NewPullConsumer(s.consumerOptions()...)
	check(t, err)
	check(t, puller.Subscribe(s.topic, consumer.MessageSelector{Type: consumer.TAG, Expression: "red"}))
	s.start(puller)
	queue := &primitive.MessageQueue{Topic: s.topic, BrokerName: brokerName}

	var pulled *primitive.PullResult
	s.await("all four to be readable", func() bool {
		pulled, err = puller.PullFrom(t.Context(), queue, 0, 1)
		check(t, err)
		return pulled.MaxOffset == 4
	})

	equal(t, len(pulled.GetMessageExts()), 1)
	equal(t, string(pulled.GetMessageExts()[0].Body), "red2")
	equal(t, pulled.NextBeginOffset, 3)
	// The first rebalance forgets an offset that was set before it.
	s.await("the commit", func() bool {
		check(t, puller.UpdateOffset(queue, 3))
		check(t, puller.PersistOffset(t.Context(), s.topic))
		return s.committedOffset() == "3"
	})
}
