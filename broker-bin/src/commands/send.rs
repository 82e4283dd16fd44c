//! `ringmq send`

use std::ffi::OsString;
use std::io::{self, BufRead, IsTerminal, Read};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ringmq_remoting::client::{Message, Producer, Queue};
use ringmq_remoting::code::response;
use ringmq_remoting::message::{properties, tag_hash};
use ringmq_remoting::{MAX_FRAME_LEN, name};

use super::name_server::NameServerArgs;
use crate::terminal;

const PRODUCER_GROUP: &str = "ringmq-send";
/// Brokers close idle connections, and a send that meets one cannot safely be repeated.
const RECONNECT_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, Args)]
pub struct SendArgs {
    /// The topic, which is created if the broker allows
    topic: String,

    /// The messages. With none, each line of stdin is one
    #[arg(value_name = "MESSAGE")]
    messages: Vec<OsString>,

    /// Tag every message
    #[arg(long, value_parser = parse_tag)]
    tag: Option<String>,

    /// Give every message this key; may be repeated. The first key picks the queue
    #[arg(long = "key", value_name = "KEY", value_parser = parse_key)]
    keys: Vec<String>,

    #[command(flatten)]
    name_server: NameServerArgs,
}

fn parse_tag(tag: &str) -> Result<String> {
    ensure!(
        !tag.is_empty()
            && tag == tag.trim()
            && !tag.contains("||")
            && !tag.contains(char::is_control),
        "a message has one tag, with no '||', control characters or spaces around it"
    );
    Ok(tag.to_owned())
}

fn parse_key(key: &str) -> Result<String> {
    ensure!(
        !key.is_empty() && !key.contains(|c: char| c == ' ' || c.is_control()),
        "a key is one word; repeat --key to give several"
    );
    Ok(key.to_owned())
}

pub fn run(args: &SendArgs) -> Result<()> {
    let topic = &args.topic;
    name::validate_topic(topic)?;
    ensure!(
        !args.messages.iter().any(|text| text.is_empty()),
        "a message may not be empty"
    );
    let connect = || anyhow::Ok(Producer::new(args.name_server.connect()?, PRODUCER_GROUP));
    let mut producer = connect()?;
    let queue = choose_queue(&mut producer, args)?;

    let mut sent = 0_u64;
    let mut last_used = Instant::now();
    for body in bodies(args) {
        let failure = || format!("cannot send message {} to {topic}", sent + 1);
        let message = label(Message::new(body.with_context(failure)?), args);
        if last_used.elapsed() > RECONNECT_AFTER {
            producer = connect().with_context(failure)?;
        }
        producer
            .send_to(topic, &queue, &message)
            .with_context(failure)?;
        last_used = Instant::now();
        sent += 1;
    }
    let plural = if sent == 1 { "" } else { "s" };
    terminal::print(
        format!(
            "Sent {sent} message{plural} to {topic}, queue {}.\n",
            queue.id
        )
        .as_bytes(),
    )?;
    Ok(())
}

/// One queue for the whole run, since only a queue keeps order.
fn choose_queue(producer: &mut Producer, args: &SendArgs) -> Result<Queue> {
    let topic = &args.topic;
    let queues = match producer.queues(topic) {
        Err(error) if error.refusal_code() == Some(response::TOPIC_NOT_EXIST) => bail!(
            "the topic {topic} does not exist, and no broker creates topics on a send. Create it \
             first, or start the broker with autoCreateTopicEnable=true."
        ),
        queues => queues.with_context(|| format!("cannot look up the topic {topic}"))?,
    };
    let pick = match args.keys.first() {
        Some(key) => tag_hash(key).unsigned_abs() as usize,
        None => fastrand::usize(..),
    };
    Ok(queues[pick % queues.len()].clone())
}

fn label(mut message: Message, args: &SendArgs) -> Message {
    if let Some(tag) = &args.tag {
        message = message.with_tag(tag);
    }
    if !args.keys.is_empty() {
        message = message.with_property(properties::KEYS, &args.keys.join(" "));
    }
    message
}

fn bodies(args: &SendArgs) -> Box<dyn Iterator<Item = Result<Vec<u8>>> + '_> {
    if !args.messages.is_empty() {
        return Box::new(
            args.messages
                .iter()
                .map(|text| Ok(text.as_encoded_bytes().to_vec())),
        );
    }
    let mut stdin = io::stdin().lock();
    if stdin.is_terminal() {
        terminal::note("Type one message per line, and end with Ctrl-D.");
    }
    let lines = std::iter::from_fn(move || read_line(&mut stdin).transpose());
    // Stock clients refuse to send an empty body.
    Box::new(lines.filter(|line| !line.as_ref().is_ok_and(Vec::is_empty)))
}

fn read_line(input: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let len = input
        .take(MAX_FRAME_LEN as u64)
        .read_until(b'\n', &mut line)
        .context("cannot read stdin")?;
    ensure!(
        len < MAX_FRAME_LEN,
        "its line is longer than the protocol's limit of 16 MiB"
    );
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    }
    Ok((len > 0).then_some(line))
}
