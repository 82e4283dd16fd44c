//! `ringmq log`: looks at and repairs a data folder while no broker runs on it.

mod check;
mod dump;
mod mend;
mod repair;

use anyhow::Result;
use clap::Subcommand;
use ringmq_engine::DataFolder;
use ringmq_io::{Uring, allowed_cpus};

use crate::folder_lock::FolderLock;
use crate::settings::{self, SettingsArgs};

#[derive(Subcommand)]
pub enum LogCommand {
    /// Check every checksum in the commit log, and list what is damaged
    Check {
        #[command(flatten)]
        settings: SettingsArgs,
    },
    /// Print the commit log's frames, notes and messages
    Dump {
        /// Only this shard
        #[arg(long, value_name = "NUMBER")]
        shard: Option<u8>,

        #[command(flatten)]
        settings: SettingsArgs,
    },
    /// Take what is damaged from a replica, or give it up so that consumers move past it
    Repair {
        /// The replication port of a running broker that has a copy of the log
        #[arg(long, value_name = "HOST:PORT")]
        from: Option<String>,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,

        #[command(flatten)]
        settings: SettingsArgs,
    },
}

pub fn run(command: &LogCommand) -> Result<()> {
    let (LogCommand::Check { settings }
    | LogCommand::Dump { settings, .. }
    | LogCommand::Repair { settings, .. }) = command;
    let settings = settings::load(settings)?;
    let _lock = FolderLock::take(&settings.store_path_root_dir)?;
    let io = &mut Uring::new(&allowed_cpus()?)?;
    let folder = DataFolder::find(io, &settings.store_path_root_dir)?;
    match *command {
        LogCommand::Check { .. } => check::run(io, &folder),
        LogCommand::Dump { shard, .. } => dump::run(io, &folder, shard),
        LogCommand::Repair { yes, ref from, .. } => {
            if let Some(replica) = from
                && mend::run(io, &folder, &settings, replica)?
            {
                return Ok(());
            }
            repair::run(io, &folder, settings.store_config(), yes)
        }
    }
}
