//! Surveys every shard, and says in a user's terms what is wrong.

use std::fmt::Write;
use std::ops::Range;

use anyhow::{Result, bail};
use ringmq_broker::{Catalog, TopicId};
use ringmq_engine::{
    DamageKind, DataFolder, Finding, OpenError, QueueId, QueueOffset, ShardId, Survey, survey,
};
use ringmq_io::Io;

use crate::terminal;

/// Each shard's survey, or `None` if its whole log is missing.
pub struct Report(pub Vec<(ShardId, Option<Survey>)>);

pub fn run(io: &mut dyn Io, folder: &DataFolder) -> Result<()> {
    if !Report::print(io, folder)?.is_clean() {
        bail!(
            "the store is damaged. Restore the segments from a backup, or run `ringmq log repair` \
             to go on without what is lost"
        );
    }
    terminal::print(b"no damage\n")?;
    Ok(())
}

impl Report {
    pub fn print(io: &mut dyn Io, folder: &DataFolder) -> Result<Self> {
        let (mut shards, catalog) = (Vec::new(), Catalog::default());
        for shard in folder.shards() {
            let found = match survey(io, folder, shard, |_| {}) {
                Err(OpenError::MissingShard { .. }) => None,
                found => Some(found?),
            };
            found.iter().for_each(|found| catalog.load(&found.metadata));
            shards.push((shard, found));
        }
        let mut text = String::new();
        for (shard, found) in &shards {
            match found {
                Some(found) => describe_shard(&mut text, *shard, found, &catalog)?,
                None => writeln!(
                    text,
                    "shard {shard}: the whole log is missing, with all its messages and offsets"
                )?,
            }
        }
        terminal::print(text.as_bytes())?;
        Ok(Self(shards))
    }

    pub fn is_clean(&self) -> bool {
        (self.0.iter()).all(|(_, found)| {
            found
                .as_ref()
                .is_some_and(|found| found.findings.is_empty())
        })
    }
}

fn describe_shard(
    text: &mut String,
    shard: ShardId,
    found: &Survey,
    catalog: &Catalog,
) -> Result<()> {
    let Survey {
        records,
        frames,
        bytes,
        ..
    } = found;
    writeln!(
        text,
        "shard {shard}: {records} messages in {frames} frames, {bytes} bytes"
    )?;
    if found.torn_bytes > 0 {
        writeln!(
            text,
            "  {} bytes were being written at a crash; the next start cuts them",
            found.torn_bytes
        )?;
    }
    for Finding {
        kind,
        segment,
        byte,
        lost,
        ..
    } in &found.findings
    {
        writeln!(text, "  {segment} at byte {byte}: {kind}")?;
        for (queue, offsets) in lost {
            writeln!(
                text,
                "    lost: {}",
                describe_loss(catalog, *queue, offsets)
            )?;
        }
        if *kind == DamageKind::Record && lost.is_empty() {
            writeln!(
                text,
                "    lost, unless it has been delivered: a delayed or half message"
            )?;
        }
        if *kind == DamageKind::Frames {
            writeln!(
                text,
                "    perhaps lost: what was written only there, such as offset commits or a queue's newest messages"
            )?;
        }
    }
    Ok(())
}

fn describe_loss(catalog: &Catalog, queue: QueueId, offsets: &Range<QueueOffset>) -> String {
    let (topic, index) = TopicId::of(queue);
    let (name, first) = (catalog.name_of(topic), offsets.start);
    match offsets.end - first {
        1 => format!("topic {name}, queue {index}, offset {first}"),
        count => format!(
            "topic {name}, queue {index}, offsets {first} to {}",
            first + (count - 1)
        ),
    }
}
