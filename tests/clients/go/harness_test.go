package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

var (
	everything = consumer.MessageSelector{Type: consumer.TAG, Expression: "*"}
	instances  atomic.Int32
)

// scene is one test's own topic, group and producer.
type scene struct {
	*testing.T
	topic, group string
	producer     rocketmq.Producer
}

func newScene(t *testing.T, queues int) *scene {
	t.Parallel()
	s := &scene{T: t, topic: t.Name(), group: t.Name() + "Group"}
	s.createTopic(s.topic, queues)
	s.producer = s.newProducer()
	return s
}

func (s *scene) createTopic(topic string, queues int) {
	count := strconv.Itoa(queues)
	s.order(createTopic, fields{"topic": topic, "defaultTopic": "TBW102", "readQueueNums": count,
		"writeQueueNums": count, "perm": "6", "topicFilterType": "SINGLE_TAG", "order": "false"})
	s.awaitRoute(topic)
}

// order makes an admin request that must succeed.
func (s *scene) order(code int, extFields fields, body ...byte) {
	s.Helper()
	if answer := ask(s.T, brokerAddr, code, extFields, body...); answer.Code != 0 {
		s.Fatalf("request %d got code %d: %s", code, answer.Code, answer.Remark)
	}
}

func (s *scene) await(what string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *scene) awaitRoute(topic string) {
	s.Helper()
	s.await("a route to "+topic, func() bool { return ask(s.T, nameServer, getRoute, fields{"topic": topic}).Code == 0 })
}

// awaitCommit waits for the group's offset in queue 0, below which nothing more can be delivered.
func (s *scene) awaitCommit(offset int) {
	s.Helper()
	s.await(fmt.Sprint("a commit of offset ", offset), func() bool { return s.committedOffset() == strconv.Itoa(offset) })
}

func (s *scene) committedOffset() string {
	query := fields{"consumerGroup": s.group, "topic": s.topic, "queueId": "0"}
	return ask(s.T, brokerAddr, queryConsumerOffset, query).ExtFields["offset"]
}

func (s *scene) awaitMembers(count int) {
	s.Helper()
	s.await(fmt.Sprint(count, " members"), func() bool {
		var members struct{ ConsumerIdList []string }
		if answer := ask(s.T, brokerAddr, getConsumerList, fields{"consumerGroup": s.group}); answer.Code == 0 {
			check(s.T, json.Unmarshal(answer.body, &members))
		}
		return len(members.ConsumerIdList) == count
	})
}

type client interface {
	Start() error
	Shutdown() error
}

func (s *scene) start(c client) {
	s.Helper()
	check(s.T, c.Start())
	s.Cleanup(func() { check(s.T, c.Shutdown()) })
}

// instanceName gives a client a connection and a client id of its own.
func instanceName() string {
	return fmt.Sprint("client", instances.Add(1))
}

func (s *scene) producerOptions(more ...producer.Option) []producer.Option {
	return append([]producer.Option{
		producer.WithNameServer([]string{nameServer}),
		producer.WithGroupName(s.group + "Producers"),
		producer.WithInstanceName(instanceName()),
		producer.WithSendMsgTimeout(patience),
		producer.WithRetry(0),
	}, more...)
}

func (s *scene) consumerOptions(more ...consumer.Option) []consumer.Option {
	return append([]consumer.Option{
		consumer.WithNameServer([]string{nameServer}),
		consumer.WithGroupName(s.group),
		consumer.WithInstance(instanceName()),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
	}, more...)
}

func (s *scene) newProducer(options ...producer.Option) rocketmq.Producer {
	p, err := rocketmq.NewProducer(s.producerOptions(options...)...)
	check(s.T, err)
	s.start(p)
	return p
}

func (s *scene) message(body string) *primitive.Message {
	return primitive.NewMessage(s.topic, []byte(body))
}

// send sends one message, or several as a batch.
func (s *scene) send(messages ...*primitive.Message) *primitive.SendResult {
	s.Helper()
	result, err := s.producer.SendSync(s.Context(), messages...)
	check(s.T, err)
	equal(s.T, result.Status, primitive.SendOK)
	return result
}

func (s *scene) sendEach(bodies ...string) {
	s.Helper()
	for _, body := range bodies {
		s.send(s.message(body))
	}
}

// delivery is a message as it was on arrival. The client changes a message that it retries in place.
type delivery struct {
	*primitive.MessageExt
	at      time.Time
	retries int32
}

// inbox is a push consumer, and what it has been given.
type inbox struct {
	rocketmq.PushConsumer
	scene      *scene
	lock       sync.Mutex
	deliveries []delivery
}

type listener = func(*primitive.MessageExt) consumer.ConsumeResult

func accept(*primitive.MessageExt) consumer.ConsumeResult { return consumer.ConsumeSuccess }

func (s *scene) consume(options ...consumer.Option) *inbox {
	return s.subscribe(s.topic, everything, accept, options...)
}

// watch reads another topic, once it exists, in a group of its own.
func (s *scene) watch(topic string) *inbox {
	s.Helper()
	s.awaitRoute(topic)
	return s.subscribe(topic, everything, accept, consumer.WithGroupName(s.group+instanceName()))
}

func (s *scene) subscribe(topic string, by consumer.MessageSelector, listen listener, options ...consumer.Option) *inbox {
	c, err := rocketmq.NewPushConsumer(s.consumerOptions(options...)...)
	check(s.T, err)
	in := &inbox{PushConsumer: c, scene: s}
	check(s.T, c.Subscribe(topic, by, func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		in.lock.Lock()
		defer in.lock.Unlock()
		in.deliveries = append(in.deliveries, delivery{batch[0], time.Now(), batch[0].ReconsumeTimes})
		return listen(batch[0]), nil
	}))
	s.start(c)
	return in
}

func (in *inbox) all() []delivery {
	in.lock.Lock()
	defer in.lock.Unlock()
	return slices.Clone(in.deliveries)
}

// await returns every delivery so far, once there are at least count.
func (in *inbox) await(count int) []delivery {
	in.scene.Helper()
	in.scene.await(fmt.Sprint(count, " messages"), func() bool { return len(in.all()) >= count })
	return in.all()
}

// expect waits for these bodies and no others, in any order.
func (in *inbox) expect(want ...string) {
	in.scene.Helper()
	equal(in.scene.T, sorted(bodies(in.await(len(want)))), sorted(want))
}

func bodies(deliveries []delivery) (all []string) {
	for _, d := range deliveries {
		all = append(all, string(d.Body))
	}
	return all
}

func sorted(values []string) []string {
	return slices.Sorted(slices.Values(values))
}

func numbered(prefix string, count int) (all []string) {
	for n := range count {
		all = append(all, fmt.Sprint(prefix, n))
	}
	return all
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// notBefore allows for the broker's clock counting whole milliseconds.
func notBefore(t *testing.T, got, due time.Time) {
	t.Helper()
	if early := due.Sub(got); early > time.Millisecond {
		t.Fatalf("delivered %v early", early)
	}
}
