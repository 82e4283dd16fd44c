//! The wanted messages of one pull, kept until they are printed.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use ringmq_remoting::client::{Pull, PullStatus, Pulled};
use ringmq_remoting::message::{Record, properties, tags_of_expression};

use crate::terminal::note;

pub struct Stored {
    pub queue_offset: u64,
    pub store_time_ms: u64,
    pub record: Vec<u8>,
}

pub struct Batch {
    pub messages: VecDeque<Stored>,
    /// Past these messages, and past any that the filter passed over.
    pub next_offset: u64,
}

impl Batch {
    pub fn new(pull: &Pull, pulled: &Pulled) -> Result<Self> {
        if pulled.status == PullStatus::OffsetMoved {
            note(&format!(
                "Queue {} has no offset {}; going on from {}.",
                pull.queue_id, pull.offset, pulled.next_offset
            ));
        }
        let mut messages = VecDeque::new();
        let mut rest = pulled.body;
        while !rest.is_empty() {
            let (record, after) = Record::decode(rest).context("the broker sent a bad record")?;
            if has_wanted_tag(&record, pull.tags) {
                messages.push_back(Stored {
                    queue_offset: record.queue_offset,
                    store_time_ms: record.store_time_ms,
                    record: rest[..rest.len() - after.len()].to_vec(),
                });
            }
            rest = after;
        }
        Ok(Self {
            messages,
            next_offset: pulled.next_offset,
        })
    }
}

/// The broker compares only hashes, which different tags can share.
fn has_wanted_tag(record: &Record, expression: &str) -> bool {
    let tag = record.property(properties::TAGS);
    tags_of_expression(expression)
        .is_none_or(|mut wanted| wanted.any(|one| tag == Some(one.as_bytes())))
}
