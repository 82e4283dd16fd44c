//! Whether the broker needs a restart or a new disk.
//!
//! A full disk and damage are not among the problems: the broker still serves consumers then, and
//! a restart would mend neither. Metrics show both.

use std::time::Duration;

use ringmq_engine::WriteError;

use super::probes::Probes;

/// A disk that takes longer than this over one write has hung.
const DISK_PATIENCE: Duration = Duration::from_secs(10);

pub async fn problems(probes: &Probes) -> Vec<String> {
    let mut problems = Vec::new();
    for shard in probes.link.shards() {
        let status = match probes.link.report(shard).await {
            Ok(report) => report.status,
            Err(error) => return vec![error.to_string()],
        };
        if let Some(failure @ WriteError::Failed(_)) = status.refusal {
            problems.push(failure.to_string());
        } else if status.waited >= DISK_PATIENCE {
            let seconds = status.waited.as_secs();
            problems.push(format!("shard {shard} has waited {seconds} s for the disk"));
        }
    }
    problems
}
