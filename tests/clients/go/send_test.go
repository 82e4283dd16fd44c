package clients

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

func TestASyncSendKeepsEveryField(t *testing.T) {
	s := newScene(t, 1)
	message := s.message("héllo").WithTag("red").WithKeys([]string{"k1", "k2"})
	message.WithProperty("city", "杭州")
	message.Flag = 7

	sent := s.send(message)

	got := s.consume().await(1)[0]
	equal(t, string(got.Body), "héllo")
	equal(t, got.GetTags(), "red")
	equal(t, strings.Fields(got.GetKeys()), []string{"k1", "k2"})
	equal(t, got.GetProperty("city"), "杭州")
	equal(t, got.Flag, 7)
	equal(t, got.MsgId, sent.MsgID)
	equal(t, got.OffsetMsgId, sent.OffsetMsgID)
	equal(t, got.StoreHost, brokerAddr)
}

func TestTheFirstSendCreatesATopic(t *testing.T) {
	s := newScene(t, 1)

	s.send(primitive.NewMessage(s.topic+"New", []byte("first")))

	s.watch(s.topic + "New").expect("first")
}

func TestAsyncSendsEachGetAnOffset(t *testing.T) {
	s := newScene(t, 1)
	offsets := make(chan int64, 3)

	for _, body := range numbered("m", 3) {
		check(t, s.producer.SendAsync(t.Context(), func(_ context.Context, result *primitive.SendResult, err error) {
			if err != nil {
				t.Error(err)
				return
			}
			offsets <- result.QueueOffset
		}, s.message(body)))
	}

	s.await("the callbacks", func() bool { return len(offsets) == 3 })
	equal(t, slices.Sorted(slices.Values([]int64{<-offsets, <-offsets, <-offsets})), []int64{0, 1, 2})
	s.consume().expect(numbered("m", 3)...)
}

func TestOneWaySendsArrive(t *testing.T) {
	s := newScene(t, 1)

	for _, body := range numbered("m", 5) {
		check(t, s.producer.SendOneWay(t.Context(), s.message(body)))
	}

	s.consume().expect(numbered("m", 5)...)
}

func TestABatchTakesConsecutiveOffsets(t *testing.T) {
	s := newScene(t, 1)
	s.sendEach("before")

	sent := s.send(s.message("a").WithTag("A"), s.message("b").WithTag("B"))

	equal(t, sent.QueueOffset, 1)
	got := map[int64]string{}
	for _, d := range s.consume().await(3) {
		got[d.QueueOffset] = string(d.Body) + d.GetTags()
	}
	equal(t, got, map[int64]string{0: "before", 1: "aA", 2: "bB"})
}

func TestACompressedBodyComesBackWhole(t *testing.T) {
	s := newScene(t, 1)
	body := strings.Repeat("compressible ", 10_000)

	s.sendEach(body)

	got := s.consume().await(1)[0]
	equal(t, string(got.Body) == body, true)
	equal(t, int(got.StoreSize) < len(body), true)
}

func TestADelayedMessageWaitsForItsLevel(t *testing.T) {
	s := newScene(t, 1)
	in := s.consume()
	sentAt := time.Now()

	sent := s.send(s.message("later").WithTag("red").WithDelayTimeLevel(2))

	got := in.await(1)[0]
	notBefore(t, got.at, sentAt.Add(levelTwoDelay))
	equal(t, []string{got.Topic, got.GetTags(), got.MsgId}, []string{s.topic, "red", sent.MsgID})
}

func TestARequestGetsItsReply(t *testing.T) {
	s := newScene(t, 1)
	var answered atomic.Bool
	s.subscribe(s.topic, everything, func(request *primitive.MessageExt) consumer.ConsumeResult {
		reply, err := consumer.CreateReplyMessage(request, nil)
		if err == nil {
			// CreateReplyMessage drops the body that it is given.
			reply.Body = append([]byte("re: "), request.Body...)
			_, err = s.producer.SendSync(context.Background(), reply)
		}
		if err != nil {
			t.Error(err)
		}
		answered.Store(true)
		return consumer.ConsumeSuccess
	})
	requester := s.newProducer(producer.WithGroupName("Requesters"))
	// A reply can only reach a producer that has sent a heartbeat, and only a send tells it where to.
	_, err := requester.SendSync(t.Context(), primitive.NewMessage(s.topic+"Greeting", []byte("hello")))
	check(t, err)
	s.await("the requester's heartbeat", func() bool {
		return ask(t, brokerAddr, getProducerConnections, fields{"producerGroup": "Requesters"}).Code == 0
	})

	reply, err := requester.Request(t.Context(), patience, s.message("ping"))

	check(t, err)
	equal(t, string(reply.Body), "re: ping")
	s.await("the reply's acknowledgement", answered.Load)
}

func TestSendingAndConsumingLeaveATrace(t *testing.T) {
	s := newScene(t, 1)
	trace := &primitive.TraceConfig{Access: primitive.Local, NamesrvAddrs: []string{nameServer}}
	traces := s.watch("RMQ_SYS_TRACE_TOPIC")
	s.producer = s.newProducer(producer.WithTrace(trace))

	sent := s.send(s.message("traced"))
	s.consume(consumer.WithTrace(trace)).expect("traced")

	for _, step := range []string{"Pub", "SubBefore", "SubAfter"} {
		s.await("a "+step+" trace", func() bool {
			return slices.ContainsFunc(traces.all(), func(d delivery) bool {
				return strings.Contains(d.GetKeys(), sent.MsgID) && strings.Contains(string(d.Body), step+"\x01")
			})
		})
	}
}
