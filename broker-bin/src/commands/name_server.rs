//! Reaching a name server, which is where every client command starts.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use ringmq_remoting::client::Connection;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Args)]
pub struct NameServerArgs {
    /// Name servers as host:port, separated by ';'
    #[arg(
        short = 'n',
        long = "namesrvAddr",
        value_name = "ADDRESS",
        env = "NAMESRV_ADDR",
        default_value = "127.0.0.1:9876"
    )]
    addresses: String,
}

impl NameServerArgs {
    /// Connects to the first one that answers.
    pub fn connect(&self) -> Result<Connection> {
        let mut failures = Vec::new();
        for address in self.addresses.split_terminator(';') {
            match Connection::connect(address.trim(), TIMEOUT) {
                Ok(connection) => return Ok(connection),
                Err(error) => failures.push(error.to_string()),
            }
        }
        if failures.is_empty() {
            bail!("the name server's address is empty. Give one with -n HOST:PORT.");
        }
        bail!(
            "{}. Start a broker with `ringmq serve`, or give a running one's name server with \
             -n HOST:PORT.",
            failures.join("; ")
        )
    }
}
