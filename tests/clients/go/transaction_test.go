package clients

import (
	"cmp"
	"slices"
	"sync"
	"testing"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// decider gives one answer at once and another when checked, by the body of the message.
type decider struct {
	atOnce, whenChecked map[string]primitive.LocalTransactionState
	checked             sync.Map
}

var verdicts = map[string]primitive.LocalTransactionState{
	"commit":   primitive.CommitMessageState,
	"rollback": primitive.RollbackMessageState,
}

func (d *decider) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	return cmp.Or(d.atOnce[string(m.Body)], primitive.UnknowState)
}

func (d *decider) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	d.checked.Store(string(m.Body), m.Topic)
	return cmp.Or(d.whenChecked[string(m.Body)], primitive.UnknowState)
}

// transact sends each body in a transaction, and returns the id of the last.
func (s *scene) transact(d *decider, bodies ...string) (id string) {
	p, err := rocketmq.NewTransactionProducer(d, s.producerOptions(producer.WithGroupName(s.group+"Deciders"))...)
	check(s.T, err)
	s.start(p)
	for _, body := range bodies {
		result, err := p.SendMessageInTransaction(s.Context(), s.message(body))
		check(s.T, err)
		equal(s.T, result.Status, primitive.SendOK)
		id = result.MsgID
	}
	return id
}

// expectOnlyTheCommit follows the commit with a plain message, which must be next in the queue.
func (s *scene) expectOnlyTheCommit(id string) {
	s.Helper()
	in := s.consume()
	got := in.await(1)[0]
	equal(s.T, []string{string(got.Body), got.MsgId}, []string{"commit", id})
	copies := int(s.send(s.message("plain")).QueueOffset)
	// RocketMQ delivers a copy for each commit, and may check again before the first is through.
	if !isPeer {
		equal(s.T, copies, 1)
	}
	s.await("the plain message", func() bool { return slices.Contains(bodies(in.all()), "plain") })
	equal(s.T, slices.Compact(sorted(bodies(in.await(copies+1)))), []string{"commit", "plain"})
}

func TestOnlyACommittedTransactionIsDelivered(t *testing.T) {
	s := newScene(t, 1)

	id := s.transact(&decider{atOnce: verdicts}, "rollback", "undecided", "commit")

	s.expectOnlyTheCommit(id)
}

func TestACheckSettlesAnUndecidedTransaction(t *testing.T) {
	s := newScene(t, 1)
	d := &decider{whenChecked: verdicts}

	id := s.transact(d, "rollback", "commit")

	s.await("a check of each, under its own topic", func() bool {
		rollback, _ := d.checked.Load("rollback")
		commit, _ := d.checked.Load("commit")
		return rollback == s.topic && commit == s.topic
	})
	s.expectOnlyTheCommit(id)
}
