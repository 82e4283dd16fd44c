//! Whether the broker needs a restart or a new disk.
//!
//! A full disk and damage are not among the problems: the broker still serves consumers then, and
//! a restart would mend neither. Metrics show both.

use std::time::Duration;

use ringmq_broker::{Condition, Order, Refusal};
use ringmq_engine::{ShardId, WriteError};

use super::probes::Probes;

/// A disk that takes longer than this over one write has hung.
const DISK_PATIENCE: Duration = Duration::from_secs(10);

pub async fn problems(probes: &Probes) -> Vec<String> {
    let mut problems = Vec::new();
    for shard in probes.link.shards() {
        let status = match probes.link.report(shard).await {
            Ok(report) => report.status,
            Err(Refusal::NotReady) => {
                problems.extend(opening_problem(probes, shard).await);
                continue;
            }
            Err(error) => return vec![error.to_string()],
        };
        if let Some(failure @ WriteError::Failed(_)) = status.refusal {
            problems.push(failure.to_string());
        } else if status.waited >= DISK_PATIENCE {
            problems.push(hang(shard, status.waited));
        }
    }
    problems
}

/// Of a shard that is changing its role.
async fn opening_problem(probes: &Probes, shard: ShardId) -> Option<String> {
    match probes.link.steer(shard, Order::Nothing).await {
        Ok(Condition::Opening { waited, trouble }) => {
            trouble.or((waited >= DISK_PATIENCE).then(|| hang(shard, waited)))
        }
        _ => None,
    }
}

fn hang(shard: ShardId, waited: Duration) -> String {
    format!(
        "shard {shard} has waited {} s for the disk",
        waited.as_secs()
    )
}
