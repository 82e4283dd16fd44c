//! Warnings that every retry would otherwise repeat.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const REPEAT_AFTER: Duration = Duration::from_secs(600);
/// Peers choose the text, so this bounds both the memory and the log.
const MAX_DISTINCT: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Complaints(Arc<Mutex<HashMap<String, Instant>>>);

impl Complaints {
    pub fn warn(&self, text: String) {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|_, logged| logged.elapsed() < REPEAT_AFTER);
        if recent.len() < MAX_DISTINCT && !recent.contains_key(&text) {
            tracing::warn!("{}", text.escape_debug());
            recent.insert(text, Instant::now());
        }
    }
}
