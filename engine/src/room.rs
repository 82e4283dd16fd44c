//! How much room the logs have, and how large a segment that allows.
//!
//! Each shard leaves a reserve of a few small segments unused. When only the reserve is left,
//! records are refused, and notes, checkpoints and retention go on from it.

use ringmq_io::Space;

use crate::config::Config;

const BLOCK: u64 = 4096;
const SNAPSHOTS_PER_SEGMENT: u64 = 3;
const RESERVE_SEGMENTS: u64 = 4;
/// Held records may take one part in so many of the room. Retention can then always make headway.
const ROOM_PER_HELD_BYTE: u64 = 4;

/// What all shards together take and need.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub shards: u64,
    /// What their segments take.
    pub allocated: u64,
    /// The largest of their snapshots, and all of them.
    pub snapshot: u64,
    pub snapshots: u64,
    pub held: u64,
    /// What each would copy of that to free one segment.
    pub carried: u64,
}

pub(crate) struct Room {
    /// Bytes that can still be allocated, on the disk and under the size cap.
    free: u64,
    /// The used share of the disk or of the cap, whichever is fuller.
    pub used_ratio: f64,
    /// The size of a segment when room is scarce.
    pub least_segment: u64,
    /// The same, snapshots aside.
    unit: u64,
    pub is_capped: bool,
    /// How many more bytes each shard may hold.
    pub left_for_held: u64,
    disk_free: u64,
    reserve: u64,
    /// The part of the reserve that only retention's copies of held records may take.
    for_copies: u64,
    shards: u64,
}

impl Room {
    pub fn new(space: Space, demand: Demand, config: &Config) -> Self {
        let Demand {
            shards,
            allocated,
            snapshot,
            ..
        } = demand;
        let cap = config.retention.size_cap.unwrap_or(u64::MAX);
        let under_cap = cap.saturating_sub(allocated);
        let disk_size = (space.used + space.free).max(1);
        let least_segment = (disk_size.min(cap) / (64 * shards))
            .min(config.tuning.first_segment_size)
            .max(config.tuning.least_segment_size)
            .min(config.segment_size);
        // Retention must always be able to write its snapshot.
        let for_snapshot = SNAPSHOTS_PER_SEGMENT * snapshot;
        let for_copies = 2 * demand.carried;
        Self {
            free: space.free.min(under_cap),
            used_ratio: (space.used as f64 / disk_size as f64).max(allocated as f64 / cap as f64),
            least_segment: whole_blocks(least_segment.max(for_snapshot)),
            unit: least_segment,
            disk_free: space.free,
            reserve: shards * RESERVE_SEGMENTS * least_segment
                + SNAPSHOTS_PER_SEGMENT * demand.snapshots
                + for_copies,
            for_copies,
            left_for_held: ((allocated + space.free.min(under_cap)) / ROOM_PER_HELD_BYTE)
                .saturating_sub(demand.held)
                / shards,
            is_capped: under_cap < space.free,
            shards,
        }
    }

    fn above_reserve(&self) -> u64 {
        self.free.saturating_sub(self.reserve)
    }

    pub fn is_short(&self) -> bool {
        self.above_reserve() < self.least_segment
    }

    /// From here on a full group may find no segment, so retention must not wait for a ratio.
    pub fn is_nearly_short(&self) -> bool {
        self.above_reserve() < 2 * self.least_segment
    }

    pub fn is_disk_in_reserve(&self) -> bool {
        self.disk_free < self.reserve
    }

    /// Whether derived files may grow. They must leave what retention needs to free anything.
    pub fn allows_index(&self) -> bool {
        self.disk_free >= self.shards * self.least_segment + self.for_copies
    }

    /// The size for a segment of at least `needed` bytes, if the reserve allows one. Segments
    /// shrink as room does, so that one shard cannot take what the others need.
    pub fn segment_size(&self, wished: u64, needed: u64) -> Option<u64> {
        let share = self.above_reserve() / (4 * self.shards);
        let size = whole_blocks(wished.min(share).max(needed)).max(self.least_segment);
        (size <= self.above_reserve()).then_some(size)
    }

    /// The size for a segment out of the reserve, once a log has too little `left` for its notes
    /// and its own `snapshot`, or for the frame of held records that it is `carrying`. Taking more,
    /// or sooner, could leave none for the shard that has something to delete.
    pub fn reserve_segment_size(&self, left: u64, snapshot: u64, carrying: u64) -> Option<u64> {
        let wished = whole_blocks(
            self.unit
                .max(SNAPSHOTS_PER_SEGMENT * snapshot + 2 * carrying),
        );
        // The cap yields to retention, without which nothing could be deleted to get under it.
        let free = if left < snapshot || carrying > 0 {
            self.disk_free
        } else {
            self.free.saturating_sub(self.for_copies)
        };
        let size = wished.min(free / BLOCK * BLOCK);
        (left < wished && size > 0).then_some(size)
    }
}

fn whole_blocks(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn room(used: u64, free: u64) -> Room {
        let demand = Demand {
            shards: 2,
            ..Demand::default()
        };
        Room::new(Space { used, free }, demand, &Config::default())
    }

    #[test]
    fn the_reserve_is_a_few_segments_on_any_volume() {
        let huge = room(100 << 40, 100 * MIB);
        assert_eq!(huge.segment_size(1 << 30, 0), Some(8 * MIB));
        assert!(room(100 << 40, 70 * MIB).is_short());
        let tiny = room(50 * MIB, 10 * MIB);
        assert_eq!(tiny.segment_size(1 << 30, 0), Some(MIB));
        assert_eq!(tiny.segment_size(1 << 30, 4 * MIB), None);
    }

    #[test]
    fn a_roomy_volume_gets_the_wished_size() {
        assert_eq!(room(0, 1 << 40).segment_size(1 << 30, 0), Some(1 << 30));
    }
}
