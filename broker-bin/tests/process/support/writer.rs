//! A producer that rides out changes of master, and holds the group to what it was promised.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ringmq_remoting::client::{ClientError, Message, Sent};
use ringmq_remoting::code::response;

use super::broker::Broker;
use super::client::Client;
use super::ledger::{Ledger, Payload};
use super::wait::wait_for;

const QUEUES: u32 = 4;
const WINDOW: usize = 8;
const BODY_LEN: usize = 300;

#[derive(Default)]
pub struct Writer {
    ledger: Ledger,
    last_id: u64,
    /// By opaque, on the latest connection.
    in_flight: HashMap<i32, Payload>,
}

impl Writer {
    /// The first send creates it.
    pub const TOPIC: &str = "journal";

    /// Sends until a few more messages are acknowledged in each queue.
    #[track_caller]
    pub fn write(&mut self, broker: &Broker) {
        let mut client = broker.connect();
        wait_for("writes to be acknowledged", || {
            self.post(&mut client);
            (self.collect(&mut client).unwrap() == WINDOW).then_some(())
        });
        self.ledger.topic_created(Self::TOPIC, QUEUES);
    }

    /// Keeps sends under way while `end` ends the broker that `client` is connected to.
    pub fn write_through(&mut self, mut client: Client, end: impl FnOnce()) {
        let acknowledged = AtomicUsize::new(0);
        thread::scope(|scope| {
            scope.spawn(|| {
                wait_for("the broker to end", || {
                    self.queue(&mut client);
                    // After a failed write there may still be acknowledgements to read.
                    let _ = client.0.flush();
                    let count = self.collect(&mut client).ok();
                    acknowledged.fetch_add(count.unwrap_or(0), Ordering::Relaxed);
                    count.is_none().then_some(())
                });
            });
            wait_for("some load", || {
                (acknowledged.load(Ordering::Relaxed) > 10 * WINDOW).then_some(())
            });
            end();
        });
    }

    /// Sends to each queue, and does not wait for the answers.
    pub fn post(&mut self, client: &mut Client) {
        self.queue(client);
        client.0.flush().unwrap();
    }

    fn queue(&mut self, client: &mut Client) {
        self.in_flight.clear();
        for queue in (0..QUEUES).cycle().take(WINDOW) {
            self.last_id += 1;
            let payload = Payload {
                id: self.last_id,
                len: BODY_LEN,
            };
            let opaque = client.queue_send(Self::TOPIC, queue, &Message::new(payload.body()));
            self.in_flight.insert(opaque, payload);
        }
    }

    /// Reads the answers to the last post, and returns how many were acknowledgements.
    pub fn collect(&mut self, client: &mut Client) -> Result<usize, ClientError> {
        let before = self.ledger.messages;
        while !self.in_flight.is_empty() {
            let answer = client.0.read()?;
            let payload = self.in_flight.remove(&answer.head.opaque).unwrap();
            if answer.head.code != response::SERVICE_NOT_AVAILABLE {
                let sent = Sent::decode(&answer).unwrap();
                (self.ledger).message_stored(
                    Self::TOPIC,
                    sent.queue_id,
                    sent.queue_offset,
                    payload,
                );
            }
        }
        Ok(self.ledger.messages - before)
    }

    /// Checks that each broker has every acknowledged message, and that all have the same.
    #[track_caller]
    pub fn verify(&mut self, master: &Broker, copies: &[&Broker]) {
        self.ledger.verify(master);
        for copy in copies {
            for queue in 0..QUEUES {
                let (bodies, mut client) = (
                    master.connect().read_queue(Self::TOPIC, queue),
                    copy.connect(),
                );
                client.await_end(Self::TOPIC, queue, bodies.len() as u64);
                assert!(
                    client.read_queue(Self::TOPIC, queue) == bodies,
                    "queue {queue} differs"
                );
            }
        }
    }
}
