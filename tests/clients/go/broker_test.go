// Package clients runs Apache's Go client against a broker. Start it through tests/clients/run.
package clients

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/rlog"
)

const (
	brokerName = "broker-a"
	// Every delay level takes shortDelay, except level 2.
	shortDelay, levelTwoDelay = time.Second, 3 * time.Second
	// Long enough for a client that misses its 30 s timer and then its 20 s timer.
	patience = 90 * time.Second

	queryConsumerOffset    = 14
	createTopic            = 17
	heartbeat              = 34
	getConsumerList        = 38
	getRoute               = 105
	getProducerConnections = 204
	resetOffset            = 222
)

var (
	isPeer                 = os.Getenv("BROKER_NAME") == "RocketMQ"
	nameServer, brokerAddr string
)

func TestMain(m *testing.M) {
	if err := withBroker(func() { m.Run() }); err != nil {
		log.Fatal(err)
	}
}

// withBroker calls run while a broker on an empty store is up, and expects a clean stop after it.
func withBroker(run func()) error {
	if os.Getenv("BROKER_PROGRAM") == "" {
		return errors.New("BROKER_PROGRAM is not set; use tests/clients/run")
	}
	store, err := os.MkdirTemp("", "ringmq-go-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(store)
	if err := rlog.SetOutputPath("target/client.log"); err != nil {
		return err
	}

	port := freePorts()
	nameServer, brokerAddr = loopback(port), loopback(port+4)
	broker := exec.Command(os.Getenv("BROKER_PROGRAM"), append(strings.Fields(os.Getenv("BROKER_ARGUMENTS")),
		"--storePathRootDir", store,
		"--namesrvListenPort", strconv.Itoa(port),
		"--listenPort", strconv.Itoa(port+4),
		"--messageDelayLevel", "1s 3s"+strings.Repeat(" 1s", 16),
		"--transactionTimeOut", "1000",
		"--transactionCheckInterval", "1000",
		"--transactionCheckMax", "1000",
		"--traceTopicEnable", "true")...)
	// A panic or a timeout ends this process without running anything deferred.
	broker.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if broker.Stderr, err = os.Create("target/broker.log"); err != nil {
		return err
	}
	stdout, err := broker.StdoutPipe()
	if err != nil {
		return err
	}
	if err := broker.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), " is ready") {
			go io.Copy(io.Discard, stdout)
			run()
			return errors.Join(broker.Process.Signal(syscall.SIGTERM), broker.Wait())
		}
	}
	return fmt.Errorf("the broker did not start (%v); see target/broker.log", broker.Wait())
}

// freePorts finds a free block, since a broker also takes the ports two below and one above its own.
func freePorts() int {
search:
	for {
		first := 12_000 + 8*rand.IntN(2_000)
		for port := first; port < first+8; port++ {
			listener, err := net.Listen("tcp", loopback(port))
			if err != nil {
				continue search
			}
			listener.Close()
		}
		return first
	}
}

func loopback(port int) string {
	return "127.0.0.1:" + strconv.Itoa(port)
}

type fields = map[string]string

type response struct {
	Code, Flag int
	Remark     string
	ExtFields  fields
	body       []byte
}

// ask makes one of the admin requests that the client has no call for.
func ask(t *testing.T, address string, code int, extFields fields, body ...byte) (answer response) {
	t.Helper()
	header, err := json.Marshal(map[string]any{"code": code, "language": "GO", "version": 317, "extFields": extFields})
	check(t, err)
	connection, err := net.Dial("tcp", address)
	check(t, err)
	defer connection.Close()
	check(t, connection.SetDeadline(time.Now().Add(patience)))
	lengths := []uint32{uint32(4 + len(header) + len(body)), uint32(len(header))}
	check(t, binary.Write(connection, binary.BigEndian, lengths))
	check(t, binary.Write(connection, binary.BigEndian, append(header, body...)))

	// The broker may send a request of its own first.
	for answer.Flag&1 == 0 {
		check(t, binary.Read(connection, binary.BigEndian, lengths))
		frame := make([]byte, lengths[0]-4)
		check(t, binary.Read(connection, binary.BigEndian, frame))
		answer = response{}
		check(t, json.Unmarshal(frame[:lengths[1]], &answer))
		answer.body = frame[lengths[1]:]
	}
	return answer
}
