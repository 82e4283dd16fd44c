//! Tells the engine's retention when to clean, and which expired messages are still needed.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ringmq_engine::{Metadata, QueueId, QueueOffset, RetentionPolicy};
use ringmq_io::UnixMillis;

use crate::catalog::{Catalog, TopicId};
use crate::offsets;

/// The hours of the day in which expired messages are deleted although there is room.
#[derive(Clone, Debug)]
pub struct CleaningHours {
    hours: Vec<u8>,
    zone: TimeZone,
}

impl CleaningHours {
    pub fn any() -> Self {
        Self {
            hours: (0..24).collect(),
            zone: TimeZone::UTC,
        }
    }

    /// Hours in the machine's time zone.
    pub fn local(hours: Vec<u8>) -> Self {
        let zone = TimeZone::system();
        Self { hours, zone }
    }
}

pub(crate) struct Policy {
    pub hours: CleaningHours,
    pub catalog: Arc<Catalog>,
}

impl RetentionPolicy for Policy {
    fn is_cleaning_time(&self, now: UnixMillis) -> bool {
        let CleaningHours { hours, zone } = &self.hours;
        Timestamp::from_millisecond(now.0 as i64)
            .is_ok_and(|now| hours.contains(&(zone.to_datetime(now).hour() as u8)))
    }

    fn first_needed(&self, metadata: &Metadata, queue: QueueId) -> Option<QueueOffset> {
        let topic = self.catalog.topic_by_id(TopicId::of(queue).0);
        if topic.is_some_and(|topic| topic.settings.holds_dead_letters) {
            return Some(QueueOffset(0));
        }
        offsets::lowest(metadata, queue)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleaning_hours_are_local() {
        let zone = TimeZone::fixed(jiff::tz::offset(8));
        let policy = Policy {
            hours: CleaningHours {
                hours: vec![4],
                zone,
            },
            catalog: Arc::default(),
        };
        let cleans = |hour: &u64| policy.is_cleaning_time(UnixMillis(hour * 3_600_000));
        assert_eq!((0..48).filter(cleans).collect::<Vec<_>>(), [20, 44]);
    }
}
