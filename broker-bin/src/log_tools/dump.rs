//! Prints a log, one line for each frame, note and message.

use std::fmt::Write;

use anyhow::{Result, bail};
use ringmq_broker::{TopicId, describe_entry};
use ringmq_engine::{DataFolder, HeldKey, Note, QueueId, RecordPlace, Seen, survey};
use ringmq_io::Io;
use ringmq_remoting::Excerpt;
use ringmq_remoting::message::{Record, properties};

use crate::terminal::{self, Reader};

const FLUSH_AT: usize = 64 << 10;

pub fn run(io: &mut dyn Io, folder: &DataFolder, only: Option<u8>) -> Result<()> {
    if let Some(shard) = only.filter(|&shard| usize::from(shard) >= folder.shards().len()) {
        bail!(
            "the store has {} shards, so there is no shard {shard}",
            folder.shards().len()
        );
    }
    let mut text = String::new();
    for shard in folder
        .shards()
        .filter(|shard| only.is_none_or(|only| only == shard.0))
    {
        writeln!(text, "shard {shard}")?;
        let found = survey(io, folder, shard, |seen| {
            text.extend([terminal::escape(&line(seen)), "\n".into()]);
            if text.len() >= FLUSH_AT {
                flush(&mut text);
            }
        })?;
        for finding in found.findings {
            writeln!(
                text,
                "damage in {} at byte {}: {}",
                finding.segment, finding.byte, finding.kind
            )?;
        }
    }
    flush(&mut text);
    Ok(())
}

/// A survey cannot be stopped part way, and has changed nothing, so the process just ends.
fn flush(text: &mut String) {
    match terminal::print(std::mem::take(text).as_bytes()) {
        Ok(Reader::Present) => {}
        Ok(Reader::Gone) => std::process::exit(0),
        Err(error) => {
            terminal::note(&format!("error: {error}"));
            std::process::exit(1);
        }
    }
}

fn line(seen: Seen) -> String {
    match seen {
        Seen::Frame { range, time } => {
            format!(
                "frame at {}, {} bytes, time {}",
                range.start,
                range.end - range.start,
                time.0
            )
        }
        Seen::Note(Note::Put { key, value }) => {
            format!("  put {}", describe_entry(key, Some(value)))
        }
        Seen::Note(Note::Delete { key }) => format!("  delete {}", describe_entry(key, None)),
        Seen::Note(Note::Bounds { queue, start, end }) => {
            format!("  bounds of {}: {start}..{end}", queue_name(queue))
        }
        Seen::Note(Note::LogStart(start)) => format!("  log starts at {start}"),
        Seen::Note(Note::Settled(key)) => format!("  settles {}", held_name(key)),
        Seen::Note(Note::Fired(mark)) => format!("  fires all up to {}", held_name(mark.through)),
        Seen::Note(Note::Postponed(entry)) => format!("  postpones {}", held_name(entry.key)),
        Seen::Record(slot, bytes) => {
            let name = match slot.place {
                RecordPlace::Queue(queue, offset) => {
                    format!("message {offset} of {}", queue_name(queue))
                }
                RecordPlace::Held(key) => held_name(key),
            };
            let content = match bytes.map(Record::decode) {
                Some(Ok((record, _))) => format!(
                    "topic {}, id {}, body {}",
                    record.topic,
                    Excerpt::new(record.property(properties::UNIQ_KEY).unwrap_or_default()),
                    Excerpt::new(record.body),
                ),
                Some(Err(_)) => "no RocketMQ record".into(),
                None => "DAMAGED".into(),
            };
            format!(
                "  {name} at {}, {} bytes: {content}",
                slot.position, slot.len
            )
        }
    }
}

fn queue_name(queue: QueueId) -> String {
    let (TopicId(topic), index) = TopicId::of(queue);
    format!("queue {topic}/{index}")
}

fn held_name(HeldKey { due, id }: HeldKey) -> String {
    match due {
        HeldKey::NEVER => format!("half message {id}"),
        due => format!("delayed message {id}, due {}", due.0),
    }
}
