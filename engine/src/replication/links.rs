//! A store's connections to other copies of its log, and what it has heard on them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ringmq_io::Socket;

use crate::commitlog::frame::Header;
use crate::ids::{LogPosition, ReplicaId};

/// Each end of a link says something this often.
pub(crate) const BEAT: Duration = Duration::from_millis(200);
/// A replica that is further behind gets its frames from a walk through the log.
const MAX_FRESH: usize = 1024;
const MAX_REPLICAS: usize = 16;

pub(crate) struct Link {
    pub peer: ReplicaId,
    pub socket: Socket,
    pub heard: Cell<Instant>,
    pub is_closed: Cell<bool>,
    /// How much of the log both ends have. `None` until they have compared their logs.
    pub shared: Cell<Option<LogPosition>>,
    /// Whether the replica has caught up, and has not been late since.
    pub is_in_sync: Cell<bool>,
    /// The frames written since the link was made, and not yet shipped.
    pub fresh: RefCell<VecDeque<Header>>,
}

#[derive(Default)]
pub(crate) struct Links {
    pub replicas: Vec<Rc<Link>>,
    /// Those that an elected master waits for.
    pub required: Vec<ReplicaId>,
    /// Where a copy gets its frames.
    pub source: Option<Rc<Link>>,
    /// Links that others have replaced, until they are shut down.
    replaced: Vec<Rc<Link>>,
    /// What the last source has said of itself.
    pub source_tip: LogPosition,
    pub source_shards: usize,
    /// The position and checksum of the last frame that arrived damaged.
    pub suspect: Option<(LogPosition, u32)>,
    /// Whether the last source to answer has refused this store.
    pub is_refused: bool,
    /// The last trouble with a link. It is logged only once.
    pub refusal: Option<String>,
}

impl Link {
    pub fn new(peer: ReplicaId, socket: Socket, now: Instant) -> Rc<Self> {
        Rc::new(Self {
            peer,
            socket,
            heard: now.into(),
            is_closed: false.into(),
            shared: None.into(),
            is_in_sync: false.into(),
            fresh: RefCell::default(),
        })
    }

    /// What the other end holds, while that counts.
    pub fn holds(&self) -> Option<LogPosition> {
        self.shared.get().filter(|_| !self.is_closed.get())
    }
}

impl Links {
    /// It takes the place of any that the replica had. One too many is closed at once.
    pub fn add_replica(&mut self, link: Rc<Link>) {
        let old = self.replicas.extract_if(.., |old| old.peer == link.peer);
        self.replaced.extend(old);
        self.replaced.iter().for_each(|old| old.is_closed.set(true));
        link.is_closed.set(self.replicas.len() >= MAX_REPLICAS);
        self.replicas.push(link);
    }

    pub fn set_source(&mut self, link: Rc<Link>) {
        self.close_source();
        self.replaced.extend(self.source.replace(link));
    }

    pub fn close_source(&self) {
        self.source.iter().for_each(|old| old.is_closed.set(true));
    }

    pub fn all(&self) -> impl Iterator<Item = &Rc<Link>> {
        self.replicas
            .iter()
            .chain(&self.source)
            .chain(&self.replaced)
    }

    pub fn take_if(&mut self, is_over: impl Fn(&Link) -> bool) -> Vec<Rc<Link>> {
        let mut taken = std::mem::take(&mut self.replaced);
        taken.extend(self.source.take_if(|link| is_over(link)));
        taken.extend(self.replicas.extract_if(.., |link| is_over(link)));
        taken
    }

    /// A frame has been written.
    pub fn offer(&self, header: &Header) {
        for link in self.replicas.iter() {
            let mut fresh = link.fresh.borrow_mut();
            if fresh.len() == MAX_FRESH {
                fresh.pop_front();
            }
            fresh.push_back(*header);
        }
    }

    pub fn does_any_hold(&self, end: LogPosition) -> bool {
        self.replicas.iter().any(|link| link.holds() >= Some(end))
    }

    pub fn do_all_hold(&self, end: LogPosition) -> bool {
        (self.replicas.iter().filter_map(|link| link.holds())).all(|held| held >= end)
    }

    pub fn do_all_required_hold(&self, end: LogPosition) -> bool {
        let holds =
            |&id| (self.replicas.iter()).any(|link| link.peer == id && link.holds() >= Some(end));
        !self.required.is_empty() && self.required.iter().all(holds)
    }

    pub fn is_any_in_sync(&self) -> bool {
        self.replicas
            .iter()
            .any(|link| link.is_in_sync.get() && !link.is_closed.get())
    }

    pub fn fall_out_of_sync(&self) {
        self.replicas
            .iter()
            .for_each(|link| link.is_in_sync.set(false));
    }
}
