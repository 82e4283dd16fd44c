//! Disk work of several steps, written as `async` functions.
//!
//! There is no runtime: a chore is a state machine that asks for one operation, or waits for one
//! condition, and is resumed by the thread that started it.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use slab::Slab;

use crate::Io;
use crate::clock::earliest;
use crate::disk::Disk;
use crate::op::{Completion, Op, Output, Token};

/// The chores of one owner.
pub struct Chores {
    owner: u32,
    running: Slab<Chore>,
}

struct Chore {
    disk: Disk,
    future: Pin<Box<dyn Future<Output = ()>>>,
    ops_in_flight: usize,
}

impl Chores {
    /// Operations are submitted with `owner` in their token.
    pub fn new(owner: u32) -> Self {
        Self {
            owner,
            running: Slab::new(),
        }
    }

    /// Adds a chore, which starts in the next [`Chores::advance`].
    pub fn start(&mut self, io: &dyn Io, chore: impl AsyncFnOnce(&Disk) + 'static) {
        let disk = Disk::new(io.now());
        let own_disk = disk.clone();
        self.running.insert(Chore {
            disk,
            future: Box::pin(async move { chore(&own_disk).await }),
            ops_in_flight: 0,
        });
    }

    /// Keeps a result for the chore that asked.
    pub fn complete(&mut self, completion: Completion) {
        let chore = &mut self.running[completion.token.index as usize];
        chore.disk.answer(completion.result);
        chore.ops_in_flight -= 1;
    }

    /// Drops every chore where it stands, as a kill would. Returns how many completions are still
    /// to come.
    pub fn abandon(self) -> usize {
        self.running
            .iter()
            .map(|(_, chore)| chore.ops_in_flight)
            .sum()
    }

    /// Runs the chores until all of them wait, and returns the first time that one waits for.
    pub fn advance(&mut self, io: &mut dyn Io) -> Option<Instant> {
        let (owner, now) = (self.owner, io.now());
        loop {
            let (mut progressed, mut deadline) = (false, None);
            self.running.retain(|index, chore| {
                if chore.ops_in_flight > 0 {
                    return true;
                }
                chore.disk.set_now(now);
                let finished = poll(chore.future.as_mut()).is_ready();
                for op in chore.disk.asked().drain(..) {
                    let index = index as u32;
                    io.submit(Token { owner, index }, op);
                    chore.ops_in_flight += 1;
                }
                progressed |= chore.disk.take_progress();
                deadline = earliest(deadline, chore.disk.take_deadline());
                !finished
            });
            // A chore that ran may have made another's condition true.
            if !progressed {
                return deadline;
            }
        }
    }
}

/// Runs one chore to its end. Nothing else may be in flight on `io`: this is for start-up and
/// for offline tools.
pub fn block_on<T>(io: &mut dyn Io, chore: impl AsyncFnOnce(&Disk) -> T) -> T {
    let disk = Disk::new(io.now());
    let mut future = pin!(chore(&disk));
    loop {
        if let Poll::Ready(result) = poll(future.as_mut()) {
            return result;
        }
        let ops = std::mem::take(&mut *disk.asked());
        assert!(!ops.is_empty(), "a lone chore awaits only operations");
        (ops.into_iter()).for_each(|op| disk.answer(run_alone(io, op)));
        disk.set_now(io.now());
    }
}

fn run_alone(io: &mut dyn Io, op: Op) -> io::Result<Output> {
    let token = Token {
        owner: u32::MAX,
        index: 0,
    };
    io.submit(token, op);
    let mut completions = Vec::new();
    loop {
        io.wait(None, &mut completions)?;
        if let Some(completion) = completions.pop() {
            assert_eq!(completion.token, token, "another operation was in flight");
            return completion.result;
        }
    }
}

fn poll<T>(future: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Poll<T> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}
