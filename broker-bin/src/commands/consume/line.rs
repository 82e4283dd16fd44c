//! One message as one line of output.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ringmq_remoting::flags::sys;
use ringmq_remoting::message::{Record, properties};
use serde::Serialize;

use super::decompress::{Decompressed, decompress};
use crate::terminal::{escape, note};

/// Four times the largest body that a Java producer compresses by default.
const MAX_DECOMPRESSED_BYTES: usize = 16 * 1024 * 1024;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonLine<'a> {
    topic: &'a str,
    broker_name: &'a str,
    queue_id: u32,
    queue_offset: u64,
    msg_id: Option<Cow<'a, str>>,
    tag: Option<Cow<'a, str>>,
    keys: Vec<&'a str>,
    born_timestamp: i64,
    store_timestamp: u64,
    properties: BTreeMap<Cow<'a, str>, Cow<'a, str>>,
    body: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_problem: Option<String>,
}

pub fn text(record: &Record) -> String {
    let (body, _) = readable_body(record);
    escape(&body) + "\n"
}

pub fn json(record: &Record, broker_name: &str) -> serde_json::Result<String> {
    let (body, body_problem) = readable_body(record);
    let property = |key| record.property(key).map(String::from_utf8_lossy);
    let keys = property(properties::KEYS).unwrap_or_default();
    let line = serde_json::to_string(&JsonLine {
        topic: record.topic,
        broker_name,
        queue_id: record.queue_id,
        queue_offset: record.queue_offset,
        msg_id: property(properties::UNIQ_KEY),
        tag: property(properties::TAGS),
        keys: keys.split(' ').filter(|key| !key.is_empty()).collect(),
        born_timestamp: record.born_time_ms,
        store_timestamp: record.store_time_ms,
        properties: properties::iter(record.properties)
            .map(|(key, value)| (String::from_utf8_lossy(key), String::from_utf8_lossy(value)))
            .collect(),
        body: &body,
        body_problem,
    })?;
    Ok(escape(&line) + "\n")
}

/// The body as its producer wrote it, or the nearest thing and what is wrong, also told on stderr.
fn readable_body(record: &Record) -> (String, Option<String>) {
    let as_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if record.sys_flag & sys::COMPRESSED == 0 {
        return (as_text(record.body), None);
    }
    let (body, problem) = match decompress(record.sys_flag, record.body, MAX_DECOMPRESSED_BYTES) {
        Ok(Decompressed {
            bytes,
            is_cut: false,
        }) => return (as_text(&bytes), None),
        Ok(Decompressed {
            bytes,
            is_cut: true,
        }) => (
            as_text(&bytes),
            format!("cut to its first {MAX_DECOMPRESSED_BYTES} bytes"),
        ),
        Err(error) => (
            as_text(record.body),
            format!("shown as stored, as it does not decompress: {error}"),
        ),
    };
    note(&format!(
        "The body at offset {} of queue {} is {problem}.",
        record.queue_offset, record.queue_id
    ));
    (body, Some(problem))
}
