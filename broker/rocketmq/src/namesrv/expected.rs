//! The topics that clients have asked for in vain, so that they can be told when one appears.

use std::sync::{Arc, Mutex, MutexGuard};

use ahash::{AHashMap, AHashSet};
use tokio::sync::Notify;

/// A connection that has asked for more than this learns of the rest by polling.
const MAX_TOPICS_PER_CONNECTION: usize = 1024;

/// The bells that wait for each topic, by their addresses.
type Bells = AHashMap<String, AHashMap<usize, Arc<Notify>>>;

#[derive(Default)]
pub(super) struct Expected(Mutex<Bells>);

impl Expected {
    pub fn announce(&self, topic: &str) {
        for bell in self
            .bells()
            .remove(topic)
            .into_iter()
            .flat_map(AHashMap::into_values)
        {
            bell.notify_one();
        }
    }

    fn bells(&self) -> MutexGuard<'_, Bells> {
        self.0.lock().expect("a panic ends the process")
    }
}

/// One connection's part in [`Expected`], which ends when this is dropped.
pub(super) struct Expectations<'a> {
    all: &'a Expected,
    topics: AHashSet<String>,
    bell: Arc<Notify>,
}

impl<'a> Expectations<'a> {
    pub fn new(all: &'a Expected) -> Self {
        Self {
            all,
            topics: AHashSet::new(),
            bell: Arc::default(),
        }
    }

    fn key(&self) -> usize {
        Arc::as_ptr(&self.bell).addr()
    }

    /// Returns whether it was expected already.
    pub fn expect(&mut self, topic: &str) -> bool {
        let was_expected = self.topics.contains(topic);
        if self.topics.len() < MAX_TOPICS_PER_CONNECTION {
            self.topics.insert(topic.into());
            let mut bells = self.all.bells();
            bells
                .entry(topic.into())
                .or_default()
                .insert(self.key(), self.bell.clone());
        }
        was_expected
    }

    /// The connection gets the topic's route. A consumer that has polled for it, as a broadcasting
    /// one must, would not use it until its next rebalance.
    pub fn meet(&mut self, topic: &str) {
        if self.topics.remove(topic) {
            self.leave(topic);
            self.bell.notify_one();
        }
    }

    /// Waits until one of the topics has appeared, or its route has been fetched.
    pub async fn fulfilled(&self) {
        self.bell.notified().await;
    }

    fn leave(&self, topic: &str) {
        let mut bells = self.all.bells();
        if let Some(waiting) = bells.get_mut(topic) {
            waiting.remove(&self.key());
            if waiting.is_empty() {
                bells.remove(topic);
            }
        }
    }
}

impl Drop for Expectations<'_> {
    fn drop(&mut self) {
        for topic in &self.topics {
            self.leave(topic);
        }
    }
}
