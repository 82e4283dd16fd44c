//! A client for tests that expect every call to work.

use std::net::{SocketAddr, TcpStream};

use ringmq_remoting::client::{Connection, Message, Pull, PullStatus, stock_send_header};
use ringmq_remoting::{FrameWriter, SendHeader};

use super::broker::Broker;
use super::wait::{PATIENCE, wait_for};

pub(super) const GROUP: &str = "tests";

pub fn connection(address: SocketAddr) -> Connection {
    Connection::connect(&address.to_string(), PATIENCE).unwrap()
}

pub fn raw_connection(address: SocketAddr) -> TcpStream {
    let stream = connection(address).socket().try_clone().unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub fn write_fields<'a>(
    frame: FrameWriter<'a>,
    fields: &[(&'static str, &str)],
) -> FrameWriter<'a> {
    fields
        .iter()
        .fold(frame, |frame, (key, value)| frame.field(key, value))
}

impl Broker {
    pub fn connect(&self) -> Client {
        Client::connect(self.address)
    }

    /// How many queues the name server gives the topic, if it has a route.
    pub fn routed_queues(&self, topic: &str) -> Option<u32> {
        match connection(self.name_server).route(topic) {
            Err(error) if error.refusal_code().is_some() => None,
            route => Some(route.unwrap().readable_queues().len() as u32),
        }
    }
}

pub struct Client(pub Connection);

pub struct Answer {
    pub code: i32,
    pub remark: String,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        Self(connection(address))
    }

    /// Any request, however wrong.
    #[track_caller]
    pub fn ask(&mut self, code: i32, fields: &[(&'static str, &str)], body: &[u8]) -> Answer {
        let answer = self
            .0
            .call(code, |frame| write_fields(frame, fields), body)
            .unwrap();
        Answer {
            code: answer.head.code,
            remark: answer.remark.unwrap_or_default().to_owned(),
        }
    }

    #[track_caller]
    pub fn create_topic(&mut self, topic: &str, queues: u32) {
        self.0.create_topic(topic, queues).unwrap();
    }

    /// Returns the queue offset.
    #[track_caller]
    pub fn send(&mut self, topic: &str, queue: u32, body: &[u8]) -> u64 {
        self.send_with_sys_flag(topic, queue, 0, body)
    }

    #[track_caller]
    pub fn send_with_sys_flag(
        &mut self,
        topic: &str,
        queue: u32,
        sys_flag: i32,
        body: &[u8],
    ) -> u64 {
        let message = Message {
            sys_flag,
            ..Message::new(body)
        };
        self.0
            .send(GROUP, topic, queue, &message)
            .unwrap()
            .queue_offset
    }

    /// Sends, and does not wait for the answer. Returns the opaque.
    pub fn post(&mut self, topic: &str, queue: u32, message: &Message) -> i32 {
        let opaque = self.queue_send(topic, queue, message);
        self.0.flush().unwrap();
        opaque
    }

    pub(super) fn queue_send(&mut self, topic: &str, queue: u32, message: &Message) -> i32 {
        let header = SendHeader {
            properties: &message.properties,
            ..stock_send_header(GROUP, topic, queue, 0)
        };
        let (opaque, frame) = self.0.queue(header.code());
        header.write(frame).finish_with_body(&message.body);
        opaque
    }

    /// The response code of a send to queue 0.
    pub fn try_send(&mut self, topic: &str, body: &str) -> i32 {
        self.post(topic, 0, &Message::new(body));
        self.0.read().unwrap().head.code
    }

    /// The bodies in queue 0.
    #[track_caller]
    pub fn texts(&mut self, topic: &str) -> Vec<String> {
        let bodies = self.read_queue(topic, 0).into_iter();
        Vec::from_iter(bodies.map(|body| String::from_utf8(body).unwrap()))
    }

    /// Waits until the queue ends here, as one on a copy does a little after its master's.
    #[track_caller]
    pub fn await_end(&mut self, topic: &str, queue: u32, end: u64) {
        wait_for(&format!("{topic}/{queue} to end at {end}"), || {
            (self.0.max_offset(topic, queue).ok()? == end).then_some(())
        });
    }

    /// The stored records that one pull returns.
    #[track_caller]
    pub fn pull(&mut self, group: &str, topic: &str, queue: u32, offset: u64) -> Vec<u8> {
        let pulled = self
            .0
            .pull(&Pull::new(group, topic, queue, offset))
            .unwrap();
        assert_eq!(pulled.status, PullStatus::Found);
        pulled.body.to_vec()
    }

    /// Every body in the queue, after checking that offsets count up from 0 with no gap.
    #[track_caller]
    pub fn read_queue(&mut self, topic: &str, queue: u32) -> Vec<Vec<u8>> {
        let mut bodies = Vec::new();
        loop {
            let pulled = self
                .0
                .pull(&Pull::new(GROUP, topic, queue, bodies.len() as u64))
                .unwrap();
            for record in pulled.records() {
                let record = record.unwrap();
                let place = (record.topic, record.queue_id, record.queue_offset);
                assert_eq!(place, (topic, queue, bodies.len() as u64));
                assert!(record.body_matches_crc(), "at {place:?}");
                bodies.push(record.body.to_vec());
            }
            assert_eq!(
                pulled.next_offset,
                bodies.len() as u64,
                "in {topic}/{queue}"
            );
            if pulled.status != PullStatus::Found {
                return bodies;
            }
        }
    }

    #[track_caller]
    pub fn commit_offset(&mut self, group: &str, topic: &str, queue: u32, offset: u64) {
        self.0.commit_offset(group, topic, queue, offset).unwrap();
    }

    #[track_caller]
    pub fn committed_offset(&mut self, group: &str, topic: &str, queue: u32) -> Option<u64> {
        self.0.query_offset(group, topic, queue).unwrap()
    }

    /// Checks that a message goes in and comes out.
    #[track_caller]
    pub fn assert_serves(&mut self) {
        let offset = self.send("still-serving", 0, b"ping");
        assert_eq!(
            self.read_queue("still-serving", 0)[offset as usize],
            b"ping"
        );
    }
}
