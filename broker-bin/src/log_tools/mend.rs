//! Takes what is damaged from a running copy of the log.

use anyhow::{Context, Result};
use ringmq_cluster::{Identity, Member, link_for_repair};
use ringmq_engine::{DataFolder, ReplicaId, mend, survey};
use ringmq_io::Io;

use super::check::Report;
use crate::settings::Settings;
use crate::terminal;

/// Returns whether no damage is left.
pub fn run(
    io: &mut dyn Io,
    folder: &DataFolder,
    settings: &Settings,
    replica: &str,
) -> Result<bool> {
    let (report, runtime) = (
        Report::print(io, folder)?,
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?,
    );
    let own = Identity {
        group: settings.group_name(),
        member: Member {
            address: String::new(),
            replication_address: String::new(),
            id: ReplicaId(io.random()),
        },
    };
    let (mut mended, mut left) = (0, 0);
    for (shard, found) in &report.0 {
        match found {
            None => left += 1,
            Some(found) if found.findings.is_empty() => {}
            Some(found) => {
                let connect = || runtime.block_on(link_for_repair(&own, replica, *shard));
                mend(io, folder, *shard, found, connect)
                    .with_context(|| format!("cannot mend shard {shard} from {replica}"))?;
                let still = survey(io, folder, *shard, |_| {})?.findings.len();
                (mended, left) = (
                    mended + found.findings.len().saturating_sub(still),
                    left + still,
                );
            }
        }
    }
    let text = match (mended, left) {
        (0, 0) => "no damage, so nothing to repair\n".into(),
        (_, 0) => format!("repaired all from {replica}; nothing is lost\n"),
        _ => {
            format!("repaired {mended} places from {replica}. It has no sound copy of the rest:\n")
        }
    };
    terminal::print(text.as_bytes())?;
    Ok(left == 0)
}
