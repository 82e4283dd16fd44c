//! A simulated machine, on which all that happens follows from a seed.
//!
//! Its disk keeps only what Linux promises: unsynced sectors and names survive a power cut in any
//! combination, and a failed sync drops what it did not write. Its clock moves only in
//! [`Io::wait`]. Touching a mapped page that is not in memory panics, since it would stall a core.
//! Chores on several machines can talk over a [`Wire`].

mod faults;
mod inode;
mod tree;
mod wire;
mod world;

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::{Completion, FileRange, Io, Now, Op, Received, Socket, Token, UnixMillis};
pub use faults::{Crash, Faults, Struck};
use inode::SECTOR;
use tree::lock;
pub use wire::Wire;
use world::World;

const START: UnixMillis = UnixMillis(1_800_000_000_000);

/// The test's hand on the machine.
#[derive(Clone)]
pub struct Sim {
    world: Rc<RefCell<World>>,
    origin: Instant,
}

/// One thread's driver. The test runs the threads in turn, and each wait ends within `patience`.
pub struct SimIo {
    sim: Sim,
    boot: u64,
    number: usize,
    now: Now,
    pub patience: Duration,
}

impl Sim {
    pub fn new(seed: u64) -> Self {
        Self {
            world: Rc::new(RefCell::new(World::new(seed))),
            origin: Instant::now(),
        }
    }

    /// A driver that works until the next crash.
    pub fn driver(&self) -> SimIo {
        let now = self.now();
        let mut world = self.world.borrow_mut();
        world.completed.push(Vec::new());
        SimIo {
            sim: self.clone(),
            boot: world.boot,
            number: world.completed.len() - 1,
            now,
            patience: Duration::from_secs(1),
        }
    }

    pub fn now(&self) -> Now {
        let World {
            elapsed,
            clock_error,
            ..
        } = *self.world.borrow();
        Now {
            instant: self.origin + elapsed,
            unix: START + (elapsed + clock_error),
        }
    }

    pub fn skip_time(&self, time: Duration) {
        self.world.borrow_mut().elapsed += time;
    }

    /// Makes the wall clock wrong by this much, from now on.
    pub fn set_clock_ahead(&self, error: Duration) {
        self.world.borrow_mut().clock_error = error;
    }

    pub fn set_faults(&self, faults: Faults) {
        self.world.borrow_mut().faults = faults;
    }

    pub fn struck(&self) -> Struck {
        self.world.borrow().struck
    }

    pub fn crash(&self, crash: Crash) {
        self.world.borrow_mut().crash(crash);
    }

    /// Crashes when `operations` more have been submitted, whatever is going on then.
    pub fn plan_crash(&self, plan: Option<(u64, Crash)>) {
        let mut world = self.world.borrow_mut();
        world.planned_crash =
            plan.map(|(operations, crash)| (world.struck.operations + operations, crash));
    }

    /// Drops about this `share` of the clean pages from the cache.
    pub fn evict(&self, share: f64) {
        let World { tree, random, .. } = &mut *self.world.borrow_mut();
        for (_, inode) in tree.inodes() {
            lock(inode).evict(|| random.f64() < share);
        }
    }

    pub fn used_bytes(&self) -> u64 {
        self.world.borrow().tree.used()
    }

    /// The files under `folder`, in order.
    pub fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let world = self.world.borrow();
        let paths = world.tree.inodes().map(|(path, _)| path);
        paths
            .filter(|path| path.starts_with(folder))
            .cloned()
            .collect()
    }

    /// # Panics
    ///
    /// If there is no such file, as do the others that take a file's path.
    pub fn content(&self, file: &Path) -> Vec<u8> {
        self.with_inode(file, |inode| inode.cache.clone())
    }

    /// Damages a file. `change` runs on both its cached and its stored bytes.
    pub fn alter(&self, file: &Path, change: impl Fn(&mut Vec<u8>)) {
        self.with_inode(file, |inode| inode.alter(change));
    }

    /// Makes the sector that holds `byte` fail once it has left the cache.
    pub fn make_unreadable(&self, file: &Path, byte: u64) {
        self.with_inode(file, |inode| {
            inode.unreadable.insert(byte as usize / SECTOR)
        });
    }

    /// Removes a file, or a folder with all in it.
    pub fn erase(&self, path: &Path) {
        self.world.borrow_mut().tree.erase(path);
    }

    fn with_inode<T>(&self, file: &Path, act: impl FnOnce(&mut inode::Inode) -> T) -> T {
        let inode = self.world.borrow().tree.inode(file).expect("a file");
        act(&mut lock(&inode))
    }
}

impl Io for SimIo {
    fn submit(&mut self, token: Token, op: Op) {
        let mut world = self.sim.world.borrow_mut();
        if world.boot == self.boot {
            world.submit(self.number, token, op);
        }
    }

    fn wait(
        &mut self,
        deadline: Option<Instant>,
        completions: &mut Vec<Completion>,
    ) -> io::Result<()> {
        let mut world = self.sim.world.borrow_mut();
        if world.boot != self.boot {
            return Err(io::Error::other("the simulated process has crashed"));
        }
        world.serve_sockets();
        if world.completed[self.number].is_empty() {
            let deadline = deadline.map_or(Duration::MAX, |deadline| deadline - self.sim.origin);
            let limit = deadline.min(world.elapsed + self.patience);
            world.run_until(limit);
        }
        completions.append(&mut world.completed[self.number]);
        drop(world);
        self.now = self.sim.now();
        Ok(())
    }

    fn now(&self) -> Now {
        self.now
    }

    fn waker(&self) -> Waker {
        Waker::noop().clone()
    }

    fn random(&mut self) -> u64 {
        self.sim.world.borrow_mut().random.u64(..)
    }

    fn send(&mut self, _: &Socket, _: &[u8], _: bool) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn send_file(&mut self, _: &Socket, _: &FileRange) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn shut_down(&mut self, socket: &Socket) {
        wire::shut_down(socket);
    }

    fn recycle(&mut self, _: Received) {}
}
