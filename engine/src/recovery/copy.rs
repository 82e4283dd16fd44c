//! What only the start of a copy does: it gives up a tail that its group has gone on without, or
//! that it has lost, since it can fetch the right one.
//!
//! A cut is marked first, so that one that has begun is finished by whichever start comes next.

use std::io;

use super::{Known, Recovered, Recovery, marks, tail};
use crate::checkpoint;
use crate::commitlog::frame::{FIRST_FRAME_END, LogId};
use crate::commitlog::segment::Segment;
use crate::commitlog::start_chain;
use crate::error::{InPath, OpenError};
use crate::files::remove_if_present;
use crate::ids::LogPosition;
use crate::replication::wire::Reshape;

impl Recovery<'_> {
    /// `spare_id` serves if not one frame is left to tell the log's own.
    pub async fn run(&self, spare_id: LogId, mut known: Known) -> Result<Recovered, OpenError> {
        let (disk, path) = (self.disk, self.folder.log(self.shard));
        let is_copy = self.config.role.is_copy();
        loop {
            if let Some(reshape) = known.reshape.take() {
                let kept = match reshape {
                    Reshape::Cut(position) => position,
                    Reshape::Seed(..) => LogPosition(0),
                };
                (known.durable, known.agreed) = (known.durable.min(kept), known.agreed.min(kept));
                marks::set_cut(disk, &path, kept, true)
                    .await
                    .in_path(&path)?;
                self.finish_cuts().await.in_path(&path)?;
                if let Reshape::Seed(log, next) = reshape {
                    self.seed(log, next).await.in_path(&path)?;
                }
            }
            let marks = self.finish_cuts().await.in_path(&path)?;
            if is_copy {
                (self
                    .folder
                    .create_log(disk, self.shard, spare_id, self.config)
                    .await)
                    .in_path(&path)?;
            }
            match self.recover(spare_id, known, &marks).await? {
                Ok(recovered) => {
                    if is_copy || marks.is_copying {
                        marks::set_copying(disk, &path, is_copy)
                            .await
                            .in_path(&path)?;
                    }
                    return Ok(recovered);
                }
                Err(whole_to) => known.reshape = Some(Reshape::Cut(whole_to)),
            }
        }
    }

    async fn finish_cuts(&self) -> io::Result<marks::Marks> {
        let (disk, path) = (self.disk, self.folder.log(self.shard));
        let marks = marks::read(disk, &path).await?;
        let Some(&end) = marks.cuts.iter().min() else {
            return Ok(marks);
        };
        // Whoever made the mark may not have lived to sync it.
        disk.sync_folder(&path).await?;
        let index = self.folder.index(self.shard);
        if self
            .read_checkpoint(None)
            .await
            .is_none_or(|saved| saved.end.covers > end)
        {
            remove_if_present(disk, &index.join(checkpoint::FILE_NAME)).await?;
        }
        disk.make_folder(&index).await?;
        disk.sync_folder(&index).await?;
        for segment in Segment::open_all(disk, &path).await?.iter().rev() {
            if segment.end() > end && end.0 > 0 {
                let what = "from the end of this copy, which the master will replace";
                tail::cut(disk, self.folder, self.shard, segment, end, what).await?;
                // An earlier attempt may have erased them, and not lived to sync that.
                disk.sync(&segment.file).await?;
            }
            if segment.base >= end {
                segment.remove(disk, &path).await?;
            }
        }
        for &cut in &marks.cuts {
            marks::set_cut(disk, &path, cut, false).await?;
        }
        Ok(marks)
    }

    /// Starts a log with an empty frame that ends where the source's first one to keep begins.
    async fn seed(&self, log: LogId, next: LogPosition) -> io::Result<()> {
        let (path, base) = (
            self.folder.log(self.shard),
            LogPosition(next - FIRST_FRAME_END),
        );
        start_chain(
            self.disk,
            &path,
            log,
            Default::default(),
            base,
            FIRST_FRAME_END.0,
        )
        .await?;
        Ok(())
    }
}
