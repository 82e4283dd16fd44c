//! Pipelined sends, topic creations and offset commits, all under way when the broker stops.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread;

use fastrand::Rng;
use ringmq_remoting::client::{ClientError, Connection, Message, Sent, now_ms, stock_send_header};
use ringmq_remoting::message::BatchEntry;
use ringmq_remoting::{Encoding, SendHeader};

use super::broker::Broker;
use super::client::connection;
use super::ledger::{Ledger, Payload};
use super::wait::poll;

const GROUP: &str = "load";
const TOPIC: &str = "load";
const QUEUES: u32 = 8;
const QUEUES_MADE_BY_A_SEND: u32 = 4;
const IN_FLIGHT: usize = 32;
/// Bounds each client's requests. The interruption comes long before.
const MAX_REQUESTS: usize = 20_000;
const COMMITS_PER_TOPIC: usize = 4;

/// Loads the broker until it has acknowledged a good deal, then calls `interrupt`, which must
/// end it. Whatever it acknowledged, to the last moment, is added to the ledger.
pub fn interrupt_load(
    broker: Broker,
    ledger: &mut Ledger,
    round: u64,
    interrupt: impl FnOnce(Broker),
) {
    if round == 0 {
        broker.connect().create_topic(TOPIC, QUEUES);
        ledger.topic_created(TOPIC, QUEUES);
    }
    let enough_messages = ledger.messages + Rng::with_seed(round).usize(500..1500);
    let enough_commits = ledger.commits + 2;
    let load = Load {
        address: broker.address,
        round,
        ledger: Mutex::new(ledger),
        is_ending: AtomicBool::new(false),
    };
    thread::scope(|scope| {
        let clients = [
            scope.spawn(|| load.drive(0, Encoding::Json, Load::send_pipelined)),
            scope.spawn(|| load.drive(1, Encoding::Binary, Load::send_pipelined)),
            scope.spawn(|| load.drive(2, Encoding::Json, Load::create_and_commit)),
        ];
        let reached = poll(|| {
            let has_failed = clients.iter().any(|client| client.is_finished());
            let ledger = load.ledger();
            let is_enough = ledger.messages >= enough_messages && ledger.commits >= enough_commits;
            (has_failed || is_enough).then_some(!has_failed)
        });
        assert_eq!(
            reached,
            Some(true),
            "the load of round {round} failed or stalled"
        );
        load.is_ending.store(true, Ordering::SeqCst);
        interrupt(broker);
    });
}

struct Load<'a> {
    address: SocketAddr,
    round: u64,
    ledger: Mutex<&'a mut Ledger>,
    is_ending: AtomicBool,
}

type Work<'a> = fn(&Load<'a>, &mut Connection, &mut Payloads) -> Result<(), ClientError>;

impl<'a> Load<'a> {
    fn ledger(&self) -> MutexGuard<'_, &'a mut Ledger> {
        self.ledger.lock().unwrap()
    }

    fn drive(&self, client: u64, encoding: Encoding, work: Work<'a>) {
        let first_id = self.round << 40 | client << 32;
        let mut payloads = Payloads {
            rng: Rng::with_seed(first_id),
            next_id: first_id,
        };
        let outcome = work(
            self,
            &mut connection(self.address).with_encoding(encoding),
            &mut payloads,
        );
        assert!(
            self.is_ending.load(Ordering::SeqCst),
            "a client ended early: {outcome:?}"
        );
    }

    fn send_pipelined(
        &self,
        broker: &mut Connection,
        payloads: &mut Payloads,
    ) -> Result<(), ClientError> {
        let mut in_flight = HashMap::new();
        for _ in 0..MAX_REQUESTS {
            let (queue, request) = (payloads.rng.u32(..QUEUES), payloads.request());
            in_flight.insert(queue_send(broker, queue, &request), (queue, request));
            // After a failed write there may still be acknowledgements to read.
            let is_writable = broker.flush().is_ok();
            while in_flight.len() == IN_FLIGHT || !is_writable {
                let answer = broker.read()?;
                let (queue, request) = in_flight.remove(&answer.head.opaque).expect("our opaque");
                let sent = match Sent::decode(&answer) {
                    Err(_) if self.is_ending.load(Ordering::SeqCst) => continue,
                    sent => sent?,
                };
                assert_eq!(sent.queue_id, queue);
                for (offset, payload) in (sent.queue_offset..).zip(request) {
                    self.ledger().message_stored(TOPIC, queue, offset, payload);
                }
            }
        }
        Ok(())
    }

    /// Makes topics, by request and by a first send in turn, and consumes a little of each.
    fn create_and_commit(
        &self,
        broker: &mut Connection,
        payloads: &mut Payloads,
    ) -> Result<(), ClientError> {
        for number in 0..MAX_REQUESTS / COMMITS_PER_TOPIC {
            let topic = &format!("round-{}-topic-{number}", self.round);
            let queues = if number % 2 == 0 {
                broker.create_topic(topic, 2)?;
                self.ledger().topic_created(topic, 2);
                2
            } else {
                QUEUES_MADE_BY_A_SEND
            };
            for _ in 0..COMMITS_PER_TOPIC {
                let payload = payloads.sized(100);
                let offset = broker
                    .send(GROUP, topic, 0, &Message::new(payload.body()))?
                    .queue_offset;
                self.ledger().topic_created(topic, queues);
                self.ledger().message_stored(topic, 0, offset, payload);
                self.ledger().offset_sent(GROUP, topic, offset + 1);
                broker.commit_offset(GROUP, topic, 0, offset + 1)?;
                self.ledger().offset_committed(GROUP, topic, offset + 1);
            }
        }
        Ok(())
    }
}

/// Queues one send, as a batch if it holds several payloads, and returns its opaque.
fn queue_send(broker: &mut Connection, queue: u32, payloads: &[Payload]) -> i32 {
    let batch = payloads.len() > 1;
    let mut body = Vec::new();
    for payload in payloads {
        if batch {
            BatchEntry {
                flag: 0,
                body: &payload.body(),
                properties: b"",
            }
            .encode(&mut body)
            .unwrap();
        } else {
            body = payload.body();
        }
    }
    let header = SendHeader {
        batch,
        ..stock_send_header(GROUP, TOPIC, queue, now_ms())
    };
    let (opaque, frame) = broker.queue(header.code());
    header.write(frame).finish_with_body(&body);
    opaque
}

struct Payloads {
    rng: Rng,
    next_id: u64,
}

impl Payloads {
    fn sized(&mut self, len: usize) -> Payload {
        self.next_id += 1;
        Payload {
            id: self.next_id,
            len,
        }
    }

    /// Mostly one small message; now and then a batch, or one larger than a small segment.
    fn request(&mut self) -> Vec<Payload> {
        let (count, lens) = match self.rng.u32(..400) {
            0 => (1, 1 << 20..3 << 19),
            1..10 => (1, 16 << 10..200 << 10),
            10..70 => (1, 1 << 10..16 << 10),
            70..110 => (self.rng.usize(2..=16), Payload::MIN_LEN..2 << 10),
            _ => (1, Payload::MIN_LEN..1 << 10),
        };
        let lens: Vec<usize> = (0..count).map(|_| self.rng.usize(lens.clone())).collect();
        lens.into_iter().map(|len| self.sized(len)).collect()
    }
}
