package clients

import (
	"fmt"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// createRetryTopic has a member come and go. A group's very first member would not look for the
// retry topic that its heartbeat creates until 30 s later.
func (s *scene) createRetryTopic() {
	s.Helper()
	// Not a real consumer: one that is shut down in its first rebalance joins again and never leaves.
	s.order(heartbeat, fields{}, fmt.Appendf(nil, `{"clientID": "earlier", "consumerDataSet": [{"groupName": %q,
		"consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING", "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",
		"subscriptionDataSet": [{"topic": %q, "subString": "*", "subVersion": 0}]}]}`, s.group, s.topic)...)
	s.awaitRoute("%RETRY%" + s.group)
	s.awaitMembers(0)
}

func TestAFailedMessageComesBackLater(t *testing.T) {
	s := newScene(t, 1)
	s.createRetryTopic()
	sent := s.send(s.message("flaky").WithTag("red"))

	got := s.subscribe(s.topic, everything, func(m *primitive.MessageExt) consumer.ConsumeResult {
		if m.ReconsumeTimes < 2 {
			return consumer.ConsumeRetryLater
		}
		return consumer.ConsumeSuccess
	}).await(3)

	for n, d := range got[1:] {
		equal(t, d.retries, int32(n+1))
		equal(t, []string{d.Topic, d.GetTags(), d.MsgId, string(d.Body)}, []string{s.topic, "red", sent.MsgID, "flaky"})
		equal(t, d.GetProperty(primitive.PropertyRetryTopic), s.topic)
		notBefore(t, d.at, got[n].at.Add(shortDelay))
	}
}

func TestAMessageThatKeepsFailingBecomesADeadLetter(t *testing.T) {
	s := newScene(t, 1)
	s.createRetryTopic()
	message := s.message("poison").WithTag("red").WithKeys([]string{"k"})
	message.WithProperty("city", "Oslo")
	sent := s.send(message)

	in := s.subscribe(s.topic, everything, func(*primitive.MessageExt) consumer.ConsumeResult {
		return consumer.ConsumeRetryLater
	}, consumer.WithMaxReconsumeTimes(2))

	dead := s.watch("%DLQ%" + s.group).await(1)[0]
	equal(t, []string{string(dead.Body), dead.GetTags(), dead.GetKeys(), dead.GetProperty("city"), dead.MsgId},
		[]string{"poison", "red", message.GetKeys(), "Oslo", sent.MsgID})
	equal(t, dead.GetProperty(primitive.PropertyRetryTopic), s.topic)
	in.expect("poison", "poison", "poison")
}

func TestAnOrderlyQueueMovesOnPastADeadLetter(t *testing.T) {
	s := newScene(t, 1)
	s.sendEach("poison", "next")

	in := s.subscribe(s.topic, everything, func(m *primitive.MessageExt) consumer.ConsumeResult {
		if string(m.Body) == "poison" {
			return consumer.SuspendCurrentQueueAMoment
		}
		return consumer.ConsumeSuccess
	}, consumer.WithConsumerOrder(true), consumer.WithMaxReconsumeTimes(1))

	s.watch("%DLQ%" + s.group).expect("poison")
	// In place, this client tries once more than its limit allows.
	equal(t, bodies(in.await(4)), []string{"poison", "poison", "poison", "next"})
}
