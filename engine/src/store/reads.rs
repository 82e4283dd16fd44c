//! What an owner can read of a store: at once, or through a chore that waits for the disk.

use std::cell::Ref;
use std::ops::Range;
use std::rc::Rc;

use ringmq_io::{Disk, Io, UnixMillis};

use super::Store;
use crate::chores::look_up::{self, Found, LookUp};
use crate::chores::warm;
use crate::desk::Desk;
use crate::error::ReadError;
use crate::ids::{LogPosition, QueueId, QueueOffset};
use crate::metadata::Metadata;
use crate::read::{self, Cold, ReadLimit, Records, Selection, Stored, Unread};
use crate::shared::Shared;

impl Store {
    pub fn metadata(&self) -> Ref<'_, Metadata> {
        Ref::map(self.shared.contents.borrow(), |contents| &contents.metadata)
    }

    /// The offsets that can be read.
    pub fn bounds(&self, queue: QueueId) -> Range<QueueOffset> {
        self.shared.contents.borrow().index.bounds(queue)
    }

    /// The queue that was the `index`th to be written to, and its bounds.
    pub fn queue(&self, index: usize) -> Option<(QueueId, Range<QueueOffset>)> {
        let contents = self.shared.contents.borrow();
        (contents.index.queues.get_index(index)).map(|(&id, queue)| (id, queue.bounds()))
    }

    /// The commit position.
    pub fn position(&self) -> LogPosition {
        self.shared.tip()
    }

    /// The records from `from` on that are selected. They stop short of one that is damaged,
    /// and a read that starts there fails.
    pub fn read(
        &self,
        queue: QueueId,
        from: QueueOffset,
        limit: ReadLimit,
        selection: &impl Selection,
    ) -> Result<Records, Unread> {
        read::records(&self.shared, queue, from, limit, selection)
    }

    pub fn stored(&self, queue: QueueId, offset: QueueOffset) -> Result<Option<Stored>, Unread> {
        read::in_index(&self.shared, queue, |reader| {
            let entry = (reader.bounds().contains(&offset)).then(|| reader.entry(offset));
            Ok((entry.transpose()?).map(|e| Stored {
                position: e.position,
                time: e.time,
            }))
        })
    }

    /// The offset of the first record stored at or after `time`, or the queue's end.
    pub fn offset_at(&self, queue: QueueId, time: UnixMillis) -> Result<QueueOffset, Unread> {
        read::in_index(&self.shared, queue, |reader| {
            reader.partition_point(|e| e.time < time)
        })
    }

    /// Fetches what a read lacked. [`Store::next_warmed`] gives `waiter` back when it is done.
    pub fn warm(&mut self, io: &dyn Io, cold: Cold, waiter: usize) {
        self.delegate(io, self.warming.clone(), waiter, cold, warm::run);
    }

    pub fn next_warmed(&mut self) -> Option<(usize, Result<(), ReadError>)> {
        self.warming.collect()
    }

    /// [`Store::next_found`] gives `waiter` back with the result.
    pub fn look_up(&mut self, io: &dyn Io, asked: LookUp, waiter: usize) {
        let desk = match asked {
            LookUp::Key(..) => self.searches.clone(),
            LookUp::Peek(..) | LookUp::Held(..) => self.look_ups.clone(),
        };
        self.delegate(io, desk, waiter, asked, look_up::run);
    }

    pub fn next_found(&mut self) -> Option<(usize, Result<Found, ReadError>)> {
        self.look_ups.collect().or_else(|| self.searches.collect())
    }

    fn delegate<Work: 'static, Answer: 'static>(
        &mut self,
        io: &dyn Io,
        desk: Rc<Desk<Work, Answer>>,
        waiter: usize,
        work: Work,
        chore: impl AsyncFn(&Disk, &Shared, Work) -> Answer + 'static,
    ) {
        desk.leave(waiter, work);
        if desk.hire() {
            let shared = self.shared.clone();
            self.chores.start(io, async move |disk| {
                (desk.work(async |work| chore(disk, &shared, work).await)).await;
            });
        }
    }
}
