//! Where a store's owner leaves work for chores, and collects the answers.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

/// Work takes turns beyond this many chores of a kind, so that it cannot crowd out the log's writes.
const MAX_WORKERS: usize = 4;

/// Each piece of work comes with its caller's number.
pub(crate) struct Desk<Work, Answer> {
    pub asked: RefCell<VecDeque<(usize, Work)>>,
    pub done: RefCell<VecDeque<(usize, Answer)>>,
    workers: Cell<usize>,
}

impl<Work, Answer> Default for Desk<Work, Answer> {
    fn default() -> Self {
        Self {
            asked: RefCell::default(),
            done: RefCell::default(),
            workers: Cell::new(0),
        }
    }
}

impl<Work, Answer> Desk<Work, Answer> {
    pub fn leave(&self, waiter: usize, work: Work) {
        self.asked.borrow_mut().push_back((waiter, work));
    }

    /// Whether there is a place for another chore, which must then call [`Desk::work`].
    pub fn hire(&self) -> bool {
        let has_place = self.workers.get() < MAX_WORKERS;
        self.workers.update(|count| count + usize::from(has_place));
        has_place
    }

    pub async fn work(&self, answer: impl AsyncFn(Work) -> Answer) {
        let next = || self.asked.borrow_mut().pop_front();
        while let Some((waiter, work)) = next() {
            self.answer(waiter, answer(work).await);
        }
        self.workers.update(|count| count - 1);
    }

    pub fn answer(&self, waiter: usize, answer: Answer) {
        self.done.borrow_mut().push_back((waiter, answer));
    }

    pub fn collect(&self) -> Option<(usize, Answer)> {
        self.done.borrow_mut().pop_front()
    }
}
