//! Takes what is damaged in a closed store from a running copy of its log.

use std::io;
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use ringmq_io::{Disk, Io, Socket, block_on};

use crate::commitlog::frame::{FIRST_FRAME_END, LogId, Tip};
use crate::commitlog::segment::Segment;
use crate::commitlog::walk::{Frame, Walker};
use crate::folder::DataFolder;
use crate::ids::{LogPosition, ShardId};
use crate::inspect::{Splice, Survey};
use crate::replication::wire::{self, Reader, Request, Shipment, Verdict, Welcome, invalid};

const READ_SIZE: usize = 1 << 20;

/// Mends each finding for which the copy has sound frames that link to those around them. A new
/// survey shows what is left. `connect` gives a link to the copy's shard.
pub fn mend(
    io: &mut dyn Io,
    folder: &DataFolder,
    shard: ShardId,
    survey: &Survey,
    mut connect: impl FnMut() -> io::Result<Socket>,
) -> io::Result<()> {
    let mut splices = Vec::from_iter(survey.findings.iter().map(|finding| finding.splice));
    splices.dedup();
    block_on(io, async |disk| {
        let path = folder.log(shard);
        let mut walker = Walker::new(
            Segment::open_all(disk, &path).await?,
            None,
            Tip::default(),
            None,
        );
        let log = walker
            .identify(disk)
            .await
            .ok_or_else(|| invalid("no frame tells which log this is"))?
            .log;
        for mut splice in splices {
            let is_first = splice.after.position <= survey.start;
            splice.after.position = splice.after.position.max(survey.start);
            // The first pass writes nothing: only the last frame shows whether they all fit.
            let (mut last, mut are_sound) = (splice.after, true);
            fetch(disk, &connect()?, log, splice, async |_, frame, bytes| {
                // Each copy has made its own empty first frame, to which no other's second links.
                let links = frame.header.previous_crc == last.crc
                    || (is_first && last == splice.after)
                    || frame.header.position == FIRST_FRAME_END;
                are_sound &= links && frame.damage_in(&bytes).is_empty();
                last = frame.header.tip();
                Ok(())
            })
            .await?;
            if are_sound && splice.crc.is_none_or(|crc| crc == last.crc) {
                fetch(
                    disk,
                    &connect()?,
                    log,
                    splice,
                    async |segment, frame, bytes| {
                        let target =
                            segment_for(disk, &path, &mut walker.segments, segment).await?;
                        disk.write(&target.file, frame.header.position - target.base, bytes)
                            .await
                    },
                )
                .await?;
            }
        }
        for segment in &walker.segments {
            disk.sync(&segment.file).await?;
        }
        Ok(())
    })
}

async fn fetch(
    disk: &Disk,
    socket: &Socket,
    log: LogId,
    splice: Splice,
    mut take: impl AsyncFnMut(&Range<LogPosition>, Frame, Bytes) -> io::Result<()>,
) -> io::Result<()> {
    disk.send(
        socket,
        wire::encode(&Request::Excerpt(log, splice.after, splice.end)),
    )
    .await?;
    let mut reader = Reader::new(socket, READ_SIZE);
    if let Welcome {
        verdict: Verdict::Refused(reason),
        ..
    } = reader.next(disk).await?
    {
        return Err(invalid(format!("it refuses this store: {reason}")));
    }
    loop {
        while let Some((shipment, body)) = reader.take(Shipment::body_len)? {
            for (frame, bytes) in shipment.unpack(log, body)? {
                take(&shipment.segment, frame, bytes).await?;
            }
        }
        match reader.fill(disk).await {
            Err(end) if end.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            filled => filled?,
        }
    }
}

/// Makes the segment if it is missing, or longer if it has been cut short.
async fn segment_for(
    disk: &Disk,
    path: &Path,
    segments: &mut Vec<Segment>,
    wanted: &Range<LogPosition>,
) -> io::Result<Segment> {
    let index = segments.partition_point(|segment| segment.base < wanted.start);
    let overlaps = |other: &Segment| {
        other.base != wanted.start && other.base < wanted.end && other.end() > wanted.start
    };
    if segments.iter().any(overlaps) {
        return Err(invalid("its segments start elsewhere"));
    }
    match segments
        .get(index)
        .filter(|found| found.base == wanted.start)
    {
        Some(found) if found.end() >= wanted.end => {}
        Some(short) => segments[index] = short.resize(disk, wanted.end).await?,
        None => {
            let made = Segment::create(
                disk,
                path,
                wanted.start,
                wanted.end - wanted.start,
                Bytes::new(),
            );
            segments.insert(index, made.await?);
        }
    }
    Ok(segments[index].clone())
}
