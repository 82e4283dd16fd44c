//! The `ringmq` command: the broker, a name server, two small clients for it, and tools for its log.

mod commands;
mod folder_lock;
mod log_tools;
mod namesrv;
mod process;
mod serve;
mod settings;
mod terminal;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use tracing_subscriber::EnvFilter;

use commands::{cluster, consume, send};
use settings::{NameServerSettings, SettingsArgs};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker and its name server
    Serve {
        /// Print the resolved settings as a broker.conf, and exit
        #[arg(short = 'p', long = "printConfigItem")]
        print_settings: bool,

        #[command(flatten)]
        settings: SettingsArgs,
    },
    /// Run a name server alone
    Namesrv {
        /// Print the resolved settings, and exit
        #[arg(short = 'p', long = "printConfigItem")]
        print_settings: bool,

        #[command(flatten)]
        settings: SettingsArgs<NameServerSettings>,
    },
    /// Send messages to a topic
    Send(send::SendArgs),
    /// Print a topic's messages, and wait for more
    Consume(consume::ConsumeArgs),
    /// Show who leads each group of brokers, or move the master role
    #[command(subcommand)]
    Cluster(cluster::ClusterCommand),
    /// Check, print or repair the commit log of a stopped broker
    #[command(subcommand)]
    Log(log_tools::LogCommand),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Serve {
            print_settings,
            settings,
        } => {
            let settings = settings::load(&settings)?;
            if print_settings {
                terminal::print(&settings.to_broker_conf()?)?;
                Ok(())
            } else {
                serve::run(settings)
            }
        }
        Command::Namesrv {
            print_settings,
            settings,
        } => {
            let settings = settings::load_for_name_server(&settings)?;
            if print_settings {
                terminal::print(&settings.to_broker_conf()?)?;
                Ok(())
            } else {
                namesrv::run(&settings)
            }
        }
        Command::Send(args) => send::run(&args),
        Command::Consume(args) => consume::run(&args),
        Command::Cluster(command) => cluster::run(&command),
        Command::Log(command) => log_tools::run(&command),
    }
}

fn start_logging() {
    // openraft logs every message to a controller that is down.
    let wished = std::env::var(EnvFilter::DEFAULT_ENV)
        .ok()
        .filter(|text| !text.is_empty());
    let filter = EnvFilter::builder().parse_lossy(format!(
        "openraft=off,{}",
        wished.as_deref().unwrap_or("info")
    ));
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(colour)
        .with_target(false)
        // Reporting a failed write to stderr on stderr would panic.
        .log_internal_errors(false)
        .init();
}
