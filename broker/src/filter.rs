//! Which messages a reader wants.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ringmq_engine::{QueueId, QueueOffset, ReadLimit, Records, Selection, Store, TagHash, Unread};

/// The default wants every message. Clones share their content.
#[derive(Clone, Default)]
pub struct Filter {
    /// Sorted. They are checked in the index, without reading any message.
    tags: Option<Arc<[TagHash]>>,
    content: Option<Arc<Test>>,
    weight: usize,
}

type Test = dyn Fn(&[u8]) -> bool + Send + Sync;

impl Filter {
    /// With no tags it wants every message.
    pub fn by_tags(tags: impl IntoIterator<Item = TagHash>) -> Self {
        let mut tags = Vec::from_iter(tags);
        tags.sort_unstable();
        tags.dedup();
        Self {
            weight: size_of_val(&tags[..]),
            tags: (!tags.is_empty()).then(|| tags.into()),
            content: None,
        }
    }

    /// `weight` is the length of the expression that `selects` evaluates on a record.
    pub fn by_content(
        weight: usize,
        selects: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self {
            tags: None,
            content: Some(Arc::new(selects)),
            weight,
        }
    }

    /// A measure, in bytes, of the memory that it holds and of the work to apply it once.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Reads within `offsets`, and also gives the offsets of the records that it returns.
    pub(crate) fn read(
        &self,
        store: &Store,
        queue: QueueId,
        offsets: Range<QueueOffset>,
        limit: ReadLimit,
    ) -> Result<(Records, Vec<QueueOffset>), Unread> {
        let bounded = Bounded {
            filter: self,
            end: offsets.end,
            selected: RefCell::default(),
        };
        let records = store.read(queue, offsets.start, limit, &bounded)?;
        Ok((records, bounded.selected.into_inner()))
    }
}

struct Bounded<'a> {
    filter: &'a Filter,
    end: QueueOffset,
    selected: RefCell<Vec<QueueOffset>>,
}

impl Selection for Bounded<'_> {
    fn wants_tag(&self, tag: TagHash) -> bool {
        self.filter.wants_tag(tag)
    }

    fn content_cost(&self) -> Option<usize> {
        self.filter.content_cost()
    }

    fn wants_content(&self, record: &[u8]) -> bool {
        self.filter.wants_content(record)
    }

    fn end(&self) -> QueueOffset {
        self.end
    }

    fn note_selected(&self, offset: QueueOffset) {
        self.selected.borrow_mut().push(offset);
    }
}

impl Selection for Filter {
    fn wants_tag(&self, tag: TagHash) -> bool {
        (self.tags.as_ref()).is_none_or(|tags| tags.binary_search(&tag).is_ok())
    }

    fn content_cost(&self) -> Option<usize> {
        /// Evaluating a byte of an expression takes about as long as checksumming this many.
        const SLOWNESS: usize = 64;
        self.content.as_ref().map(|_| SLOWNESS * self.weight)
    }

    fn wants_content(&self, record: &[u8]) -> bool {
        self.content.as_ref().is_none_or(|selects| selects(record))
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by_content = self.content.is_some();
        write!(f, "Filter({:?}, by content: {by_content})", self.tags)
    }
}
