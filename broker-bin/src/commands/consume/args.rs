//! The options of `ringmq consume`.

use std::num::NonZeroU64;

use clap::{Args, ValueEnum};
use ringmq_remoting::client::Pull;

use crate::commands::name_server::NameServerArgs;

/// The group that RocketMQ's own tools read as.
const ANONYMOUS_GROUP: &str = "TOOLS_CONSUMER";

#[derive(Debug, Args)]
pub struct ConsumeArgs {
    #[command(flatten)]
    pub subscription: Subscription,

    /// Stop after this many messages
    #[arg(long, value_name = "N")]
    pub count: Option<NonZeroU64>,

    /// Where to start in a queue, unless the group has an offset there
    #[arg(long, value_enum, ignore_case = true, default_value_t = Start::First)]
    pub from: Start,

    /// Stop after the messages that are there now
    #[arg(long)]
    pub no_follow: bool,

    /// Print each message as a JSON object, with its tag, keys, position and properties
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub name_server: NameServerArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Start {
    /// The oldest message
    First,
    /// The next message to arrive
    Last,
}

#[derive(Clone, Debug, Args)]
pub struct Subscription {
    /// The topic to read
    pub topic: String,

    /// Only messages with these tags, as in 'paid || shipped'
    #[arg(long = "tag", value_name = "EXPRESSION", default_value = "*")]
    pub tags: String,

    /// Resume from this consumer group's offsets, and commit what has been printed
    #[arg(long)]
    pub group: Option<String>,
}

impl Subscription {
    pub fn pull(&self, queue_id: u32, offset: u64) -> Pull<'_> {
        let group = self.group.as_deref().unwrap_or(ANONYMOUS_GROUP);
        Pull {
            tags: &self.tags,
            ..Pull::new(group, &self.topic, queue_id, offset)
        }
    }
}
