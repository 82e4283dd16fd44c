//! A small client for any Remoting server, RingMQ or RocketMQ.
//!
//! ```no_run
//! use std::time::Duration;
//! use ringmq_remoting::client::{Connection, Message, Producer, Pull};
//!
//! let timeout = Duration::from_secs(3);
//! let mut producer = Producer::new(Connection::connect("127.0.0.1:9876", timeout)?, "shop");
//! let (queue, sent) = producer.send("orders", &Message::new("hello").with_tag("paid"))?;
//!
//! let mut broker = Connection::connect(&queue.broker_addr, timeout)?;
//! let pulled = broker.pull(&Pull::new("billing", "orders", queue.id, sent.queue_offset))?;
//! for record in pulled.records() {
//!     assert_eq!(record?.body, b"hello");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admin;
mod connection;
mod error;
mod inbox;
mod message;
mod offsets;
mod producer;
mod pull;
mod queue;
mod send;

pub use connection::Connection;
pub use error::{ClientError, expect_success};
pub use message::{Message, now_ms};
pub use producer::Producer;
pub use pull::{Pull, PullStatus, Pulled};
pub use queue::Queue;
pub use send::{Sent, stock_send_header};
