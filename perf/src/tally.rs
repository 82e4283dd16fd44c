//! What one phase of a run has counted.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use ringmq_remoting::Command;
use ringmq_remoting::client::ClientError;
use serde::Serialize;

const HOUR_NS: u64 = 3_600_000_000_000;

pub struct Tally {
    pub messages: u64,
    pub body_bytes: u64,
    /// Nanoseconds from each accepted request to its response.
    pub request_latency: Histogram<u64>,
    /// Nanoseconds from each message's send to its arrival at the reader.
    pub delivery_latency: Histogram<u64>,
    pub refusals: BTreeMap<i32, Refusals>,
}

#[derive(Clone, Serialize)]
pub struct Refusals {
    pub requests: u64,
    pub first: String,
}

impl Tally {
    pub fn new() -> Self {
        let histogram = || Histogram::new_with_max(HOUR_NS, 3).expect("the bounds are valid");
        Self {
            messages: 0,
            body_bytes: 0,
            request_latency: histogram(),
            delivery_latency: histogram(),
            refusals: BTreeMap::new(),
        }
    }

    pub fn count(&mut self, messages: u64, body_bytes: u64) {
        self.messages += messages;
        self.body_bytes += body_bytes;
    }

    pub fn count_refusal(&mut self, response: &Command<'_>) {
        let first = || Refusals {
            requests: 0,
            first: ClientError::refused(response).to_string(),
        };
        self.refusals
            .entry(response.head.code)
            .or_insert_with(first)
            .requests += 1;
    }
}
