//! Sending by topic: find its queues through a name server, and take them in turn.

use std::collections::hash_map::{Entry, HashMap};

use super::connection::Connection;
use super::error::ClientError;
use super::message::Message;
use super::queue::Queue;
use super::send::{AUTO_CREATED_QUEUES, Sent};
use crate::Excerpt;
use crate::code::response;
use crate::name::AUTO_CREATE_TOPIC;

/// It never retries, so one call stores a message at most once. After an error, the next call
/// looks the route up and connects to the broker afresh.
#[derive(Debug)]
pub struct Producer {
    name_server: Connection,
    group: String,
    queues_by_topic: HashMap<String, Vec<Queue>>,
    brokers_by_addr: HashMap<String, Connection>,
    turn: usize,
}

impl Producer {
    /// Connections to brokers take their timeout and encoding from `name_server`.
    pub fn new(name_server: Connection, group: &str) -> Self {
        Self {
            name_server,
            group: group.to_owned(),
            queues_by_topic: HashMap::new(),
            brokers_by_addr: HashMap::new(),
            turn: 0,
        }
    }

    /// Sends to the topic's next queue, and says which that was.
    pub fn send(&mut self, topic: &str, message: &Message) -> Result<(Queue, Sent), ClientError> {
        let queue = self.next_queue(topic)?;
        self.send_to(topic, &queue, message)
            .map(|sent| (queue, sent))
    }

    pub fn send_batch(
        &mut self,
        topic: &str,
        messages: &[Message],
    ) -> Result<(Queue, Sent), ClientError> {
        let queue = self.next_queue(topic)?;
        self.on_broker(topic, &queue, |broker, group| {
            broker.send_batch(group, topic, queue.id, messages)
        })
        .map(|sent| (queue, sent))
    }

    /// Sends to one of the topic's [`queues`](Self::queues).
    pub fn send_to(
        &mut self,
        topic: &str,
        queue: &Queue,
        message: &Message,
    ) -> Result<Sent, ClientError> {
        self.on_broker(topic, queue, |broker, group| {
            broker.send(group, topic, queue.id, message)
        })
    }

    /// The topic's writable queues, or those that the first send will create. Never empty.
    pub fn queues(&mut self, topic: &str) -> Result<&[Queue], ClientError> {
        Ok(match self.queues_by_topic.entry(topic.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(look_up(&mut self.name_server, topic)?),
        })
    }

    fn next_queue(&mut self, topic: &str) -> Result<Queue, ClientError> {
        let turn = self.turn;
        self.turn = turn.wrapping_add(1);
        self.queues(topic)
            .map(|queues| queues[turn % queues.len()].clone())
    }

    fn on_broker(
        &mut self,
        topic: &str,
        queue: &Queue,
        send: impl FnOnce(&mut Connection, &str) -> Result<Sent, ClientError>,
    ) -> Result<Sent, ClientError> {
        let addr = &queue.broker_addr;
        let broker = match self.brokers_by_addr.entry(addr.clone()) {
            Entry::Occupied(open) => Ok(open.into_mut()),
            Entry::Vacant(closed) => self
                .name_server
                .connect_alike(addr)
                .map(|new| closed.insert(new)),
        };
        broker
            .and_then(|broker| send(broker, &self.group))
            .inspect_err(|_| {
                self.queues_by_topic.remove(topic);
                self.brokers_by_addr.remove(addr);
            })
    }
}

fn look_up(name_server: &mut Connection, topic: &str) -> Result<Vec<Queue>, ClientError> {
    let is_missing = |error: &ClientError| error.refusal_code() == Some(response::TOPIC_NOT_EXIST);
    let queues = match name_server.route(topic) {
        Err(missing) if is_missing(&missing) => {
            // If automatic creation is off too, the user should hear of their own topic.
            let fallback = name_server.route(AUTO_CREATE_TOPIC);
            let route =
                fallback.map_err(|error| if is_missing(&error) { missing } else { error })?;
            let mut queues = route.writable_queues();
            queues.retain(|queue| queue.id < AUTO_CREATED_QUEUES);
            queues
        }
        route => route?.writable_queues(),
    };
    if queues.is_empty() {
        return Err(ClientError::NoWritableQueue(Excerpt::new(topic)));
    }
    Ok(queues)
}
