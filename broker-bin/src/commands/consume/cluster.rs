//! The name server and brokers, for requests that are answered at once.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::{Context, Result};
use ringmq_remoting::client::{ClientError, Connection, Queue};
use ringmq_remoting::code::response;

pub struct Cluster {
    name_server: Connection,
    brokers_by_address: HashMap<String, Connection>,
}

impl Cluster {
    pub fn new(name_server: Connection) -> Self {
        Self {
            name_server,
            brokers_by_address: HashMap::new(),
        }
    }

    /// `None` if the topic does not exist.
    pub fn readable_queues(&mut self, topic: &str) -> Result<Option<Vec<Queue>>> {
        match self.name_server.route(topic) {
            Ok(route) => Ok(Some(route.readable_queues())),
            Err(error) if error.refusal_code() == Some(response::TOPIC_NOT_EXIST) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot look up the topic {topic}")),
        }
    }

    pub fn new_connection(&self, queue: &Queue) -> Result<Connection, ClientError> {
        self.name_server.connect_alike(&queue.broker_addr)
    }

    /// Makes a request of the queue's broker. It must be safe to repeat: brokers close idle
    /// connections, so a closed one is dialled again, once.
    pub fn ask<T>(
        &mut self,
        queue: &Queue,
        request: impl Fn(&mut Connection) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        match request(self.broker(queue)?) {
            Err(ClientError::Closed { .. }) => {
                self.brokers_by_address.remove(&queue.broker_addr);
                request(self.broker(queue)?)
            }
            answer => answer,
        }
    }

    fn broker(&mut self, queue: &Queue) -> Result<&mut Connection, ClientError> {
        Ok(
            match self.brokers_by_address.entry(queue.broker_addr.clone()) {
                Entry::Occupied(open) => open.into_mut(),
                Entry::Vacant(closed) => {
                    closed.insert(self.name_server.connect_alike(&queue.broker_addr)?)
                }
            },
        )
    }
}
