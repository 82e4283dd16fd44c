//! `ringmq consume`

mod args;
mod backlog;
mod batch;
mod cluster;
mod decompress;
mod follow;
mod line;
mod session;

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use ringmq_remoting::client::Queue;
use ringmq_remoting::name;

pub use args::ConsumeArgs;
use args::Start;
use cluster::Cluster;
use session::Session;

use crate::terminal::note;

const TOPIC_POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn run(args: &ConsumeArgs) -> Result<()> {
    let topic = &args.subscription.topic;
    name::validate_topic(topic)?;
    if let Some(group) = &args.subscription.group {
        name::validate_group(group)?;
    }
    let mut cluster = Cluster::new(args.name_server.connect()?);
    let (queues, start) = match cluster.readable_queues(topic)? {
        Some(queues) => (queues, args.from),
        None => {
            ensure!(!args.no_follow, "the topic {topic} does not exist");
            // All that it holds by the time we see it has arrived since we started.
            (await_topic(&mut cluster, topic)?, Start::First)
        }
    };
    ensure!(
        !queues.is_empty(),
        "the topic {topic} has no queue that may be read"
    );

    let mut session = Session::new(args, cluster);
    session.adopt(queues, start)?;
    // Pins `--from last` for the group, so that an interrupted run does not leave a gap.
    session.commit_all()?;
    let printed = print_messages(&mut session);
    let committed = session.commit_all();
    printed.and(committed)
}

fn await_topic(cluster: &mut Cluster, topic: &str) -> Result<Vec<Queue>> {
    note(&format!(
        "The topic {topic} does not exist yet; waiting for it. Try: ringmq send {topic} hello"
    ));
    loop {
        thread::sleep(TOPIC_POLL_INTERVAL);
        if let Some(queues) = cluster.readable_queues(topic)? {
            return Ok(queues);
        }
    }
}

fn print_messages(session: &mut Session) -> Result<()> {
    if backlog::print(session)?.is_break() || session.args.no_follow {
        return Ok(());
    }
    if session.printed == 0 {
        note(&format!(
            "Waiting for messages on {}.",
            session.args.subscription.topic
        ));
    }
    follow::print(session)
}
