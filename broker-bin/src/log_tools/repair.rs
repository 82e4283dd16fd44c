//! Gives up what is damaged. It only appends notes to the log: no byte that is there changes.

use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use ringmq_engine::{ByAge, Config, DataFolder, Finding, Retention, Role, ShardId, Store};
use ringmq_io::Io;

use super::check::Report;
use crate::terminal;

pub fn run(io: &mut dyn Io, folder: &Arc<DataFolder>, mut config: Config, yes: bool) -> Result<()> {
    let report = Report::print(io, folder)?;
    if report.is_clean() {
        terminal::print(b"no damage, so nothing to repair\n")?;
        return Ok(());
    }
    if config.role.is_copy() {
        bail!(
            "nothing was changed: giving messages up here would make this log differ from its group's. \
         Use --from, or move the data folder away so that the broker copies all anew"
        );
    }
    terminal::print(b"A repair gives up all that is listed as lost. Consumers then skip it.\n")?;
    if !yes && !confirm()? {
        bail!("nothing was changed. To repair, answer yes or add --yes");
    }
    config.role = Role::Master;
    // Only a broker knows which expired messages are still needed.
    (config.retention, config.scrub_rate) = (Retention::forever(), 0);
    for (shard, found) in &report.0 {
        match found {
            Some(found) if found.findings.is_empty() => {}
            Some(found) => give_up(folder, *shard, &config, &found.findings)?,
            None => drop(folder.create_log_if_missing(io, *shard, &config)?),
        }
    }
    terminal::print(b"repaired\n")?;
    Ok(())
}

fn confirm() -> io::Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        terminal::print(b"Repair? [y/N] ")?;
        io::stdin().read_line(&mut answer)?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn give_up(
    folder: &Arc<DataFolder>,
    shard: ShardId,
    config: &Config,
    findings: &[Finding],
) -> Result<()> {
    // A store leaves operations in flight, so each has a ring of its own.
    let io = &mut ringmq_io::Uring::new(&ringmq_io::allowed_cpus()?)?;
    let mut store = Store::open(io, folder.clone(), shard, config.clone(), Rc::new(ByAge))?;
    for finding in findings {
        store.give_up(&finding.stretch, io.now().instant)?;
    }
    store.close();
    store.run_until(io, |store| store.closed())??;
    while let Some(commit) = store.next_commit() {
        commit.end()?;
    }
    Ok(())
}
