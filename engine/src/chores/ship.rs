//! Sends the log to one replica by `sendfile`, without waiting for it, and listens to how far it
//! has come.

use std::cell::{Cell, RefCell};
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use ringmq_io::Disk;

use super::stretches::{PAGE, mapped};
use super::{fetch, welcome};
use crate::commitlog::frame::{Header, Tip};
use crate::commitlog::walk::Step;
use crate::ids::LogPosition;
use crate::replication::links::{BEAT, Link};
use crate::replication::wire::{self, Reader, Request, Shipment, Verdict, Welcome, invalid};
use crate::shared::Shared;

/// A commit rides with the next frames, or is told alone after this long.
const TELL_COMMIT_AFTER: Duration = Duration::from_millis(5);
const SHIPMENT_FRAMES: usize = 256;
/// Of the log, for one system call.
const PIECE: u64 = 1 << 20;
const READ_SIZE: usize = 4096;

/// What the two chores of one link share.
pub(crate) struct Shipping {
    link: Rc<Link>,
    /// The listener's, once shipping has begun.
    reader: RefCell<Option<Reader>>,
    /// No replica can hold more.
    shipped: Cell<LogPosition>,
}

/// How far the log has been shipped.
struct Cursor {
    tip: Tip,
    follows_gap: bool,
}

impl Shipping {
    pub fn new(link: Rc<Link>) -> Rc<Self> {
        Rc::new(Self {
            link,
            reader: None.into(),
            shipped: Cell::default(),
        })
    }

    pub async fn ship(&self, disk: &Disk, shard: &Shared) {
        let shipped = self.serve(disk, shard).await;
        self.end(shard, shipped);
    }

    pub async fn listen(&self, disk: &Disk, shard: &Shared) {
        disk.until(|| self.link.is_closed.get() || self.reader.borrow().is_some())
            .await;
        let Some(mut reader) = self.reader.take() else {
            return;
        };
        let error = loop {
            match reader.next::<LogPosition>(disk).await {
                Ok(held) if held <= self.shipped.get() => self.hear(disk, shard, held),
                Ok(held) => {
                    break invalid(format!(
                        "it claims position {held}, which it was never sent"
                    ));
                }
                Err(error) => break error,
            }
        };
        self.end(shard, Err(error));
    }

    fn end(&self, shard: &Shared, result: io::Result<()>) {
        if !self.link.is_closed.replace(true)
            && let Err(error) = result
            && error.kind() == io::ErrorKind::InvalidData
        {
            tracing::warn!("shard {}: dropping a replica: {error}", shard.id);
        }
    }

    fn hear(&self, disk: &Disk, shard: &Shared, held: LogPosition) {
        self.link.heard.set(disk.now().instant);
        self.link.shared.set(Some(held));
        if shard.is_near(held) {
            self.link.is_in_sync.set(true);
        }
    }

    async fn serve(&self, disk: &Disk, shard: &Shared) -> io::Result<()> {
        let mut reader = Reader::new(&self.link.socket, READ_SIZE);
        let (verdict, tip, end) = match reader.next(disk).await? {
            Request::Follow(hello) => (welcome::judge(disk, shard, &hello).await, hello.tip, None),
            Request::Excerpt(log, tip, end) if log == shard.log.borrow().id => {
                (Verdict::Go, tip, Some(end))
            }
            Request::Excerpt(_, tip, _) => (
                Verdict::Refused("it is a copy of another log".into()),
                tip,
                None,
            ),
        };
        let (goes_on, shards) = (matches!(verdict, Verdict::Go), shard.folder.shards().len());
        if let Verdict::Refused(reason) = &verdict {
            shard.log_refusal(format!("refusing a replica: {reason}"));
        }
        disk.send(
            &self.link.socket,
            wire::encode(&Welcome { shards, verdict }),
        )
        .await?;
        let mut cursor = Cursor {
            tip,
            follows_gap: false,
        };
        match end {
            _ if !goes_on => Ok(()),
            None => {
                self.shipped.set(tip.position);
                self.hear(disk, shard, tip.position);
                self.reader.replace(Some(reader));
                self.stream(disk, shard, cursor).await
            }
            Some(end) => {
                let end = end.min(shard.written()).min(shard.log.borrow().agreed);
                while cursor.tip.position < end {
                    self.ship_next(disk, shard, &mut cursor, end).await?;
                    self.link.heard.set(disk.now().instant);
                }
                Ok(())
            }
        }
    }

    async fn stream(&self, disk: &Disk, shard: &Shared, mut cursor: Cursor) -> io::Result<()> {
        while !self.link.is_closed.get() {
            let told = shard.log.borrow().agreed;
            self.ship_next(disk, shard, &mut cursor, shard.written())
                .await?;
            let last = disk.now().instant;
            disk.when(|| {
                Some(
                    if self.link.is_closed.get() || cursor.tip.position < shard.written() {
                        last
                    } else if shard.config.role.may_lose_tail() && shard.log.borrow().agreed > told
                    {
                        last + TELL_COMMIT_AFTER
                    } else {
                        last + BEAT
                    },
                )
            })
            .await;
        }
        Ok(())
    }

    async fn ship_next(
        &self,
        disk: &Disk,
        shard: &Shared,
        cursor: &mut Cursor,
        end: LogPosition,
    ) -> io::Result<()> {
        let from = cursor.tip.position;
        let mut headers = self.take_fresh(shard, cursor.tip, end);
        if headers.is_empty() && from < end {
            headers = walk(disk, shard, cursor, end).await;
        }
        if from < shard.contents.borrow().start && from < shard.log.borrow().segments[0].base {
            return Err(invalid("retention has deleted what it needs next"));
        }
        let mut shipment = Shipment {
            headers: headers.iter().flat_map(Header::encode).collect(),
            tip: shard.written(),
            agreed: shard.log.borrow().agreed,
            ..Shipment::default()
        };
        let Some((first, last)) = headers.first().zip(headers.last()) else {
            return disk.send(&self.link.socket, wire::encode(&shipment)).await;
        };
        shipment.segment = (shard.log.borrow().segment_at(first.position))
            .map(|s| s.base..s.end())
            .unwrap_or_default();
        (shipment.follows_gap, cursor.tip) = (std::mem::take(&mut cursor.follows_gap), last.tip());
        self.shipped.set(last.end());
        self.send(
            disk,
            shard,
            wire::encode(&shipment),
            first.position..last.end(),
        )
        .await
    }

    /// The frames after `tip`, if the link has seen them written.
    fn take_fresh(&self, shard: &Shared, tip: Tip, end: LogPosition) -> Vec<Header> {
        let (mut fresh, mut headers) = (self.link.fresh.borrow_mut(), Vec::new());
        while fresh
            .pop_front_if(|header| header.position < tip.position)
            .is_some()
        {}
        while let Some(header) = fresh.pop_front_if(|header| {
            header.end() <= end
                && (!headers.is_empty() || header.previous_crc == tip.crc)
                && may_join(shard, &headers, header)
        }) {
            headers.push(header);
        }
        headers
    }

    async fn send(
        &self,
        disk: &Disk,
        shard: &Shared,
        mut bytes: Bytes,
        mut rest: Range<LogPosition>,
    ) -> io::Result<()> {
        let (socket, mut piece) = (&self.link.socket, PIECE);
        while !rest.is_empty() {
            let range = mapped(shard, &(rest.start..rest.end.min(rest.start + piece)));
            let mut range =
                range.ok_or_else(|| invalid("retention has deleted what it needs next"))?;
            let len = range.len();
            if !range.is_resident() {
                disk.prefetch([range.clone()]).await;
            }
            if fetch::warm(disk, &range).await {
                disk.send_some(socket, &mut bytes, Some(&mut range)).await?;
            } else if piece > PAGE {
                piece = PAGE;
            } else {
                // What the disk cannot read is damage in the copy too.
                let zeros = [&std::mem::take(&mut bytes), &vec![0; len][..]].concat();
                disk.send(socket, zeros.into()).await?;
                range.advance(len);
            }
            rest.start = rest.start + (len - range.len()) as u64;
        }
        Ok(())
    }
}

/// The next frames before `end`, read from the log. The cursor moves past any gap before them.
async fn walk(disk: &Disk, shard: &Shared, cursor: &mut Cursor, end: LogPosition) -> Vec<Header> {
    let (mut walker, mut headers) = (shard.walker(cursor.tip, end), Vec::new());
    loop {
        match walker.next(disk).await {
            Some(Step::Frame(frame)) if may_join(shard, &headers, &frame.header) => {
                headers.push(frame.header)
            }

            Some(Step::Gap(_)) if headers.is_empty() => {
                (cursor.tip, cursor.follows_gap) = (walker.tip, true)
            }
            _ => return headers,
        }
    }
}

fn may_join(shard: &Shared, shipment: &[Header], next: &Header) -> bool {
    let Some((first, last)) = shipment.first().zip(shipment.last()) else {
        return true;
    };
    let len = next.end() - first.position;
    next.position == last.end()
        && shipment.len() < SHIPMENT_FRAMES
        && len <= shard.config.tuning.group_size as u64 / 2
        && shard
            .log
            .borrow()
            .segment_at(first.position)
            .is_some_and(|s| next.end() <= s.end())
}
