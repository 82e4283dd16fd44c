//! Request-reply: a reply goes straight to the client that asked, and is then stored (324, 325).

use std::time::Duration;

use ringmq_io::UnixMillis;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::message::properties;
use ringmq_remoting::{Command, Excerpt, Head, Scratch, SendHeader};

use super::state::{Client, State};
use super::{copies, create};
use crate::failure::Failure;
use crate::reply::Answer;
use crate::requests::{check_sizes, fields_of};

const PATIENCE: Duration = Duration::from_secs(10);

/// Whether `frame` is a reply whose requester is connected to this broker.
pub(super) fn is_for_client_here(state: &State, frame: &[u8]) -> bool {
    Command::decode(frame, &mut Scratch::default()).is_ok_and(|command| {
        let is_here = |header| state.producers().with_id(requester_in(&header)).is_some();
        matches!(
            command.head.code,
            request::SEND_REPLY_MESSAGE | request::SEND_REPLY_MESSAGE_V2
        ) && SendHeader::decode(&command).is_ok_and(is_here)
    })
}

fn requester_in<'a>(header: &SendHeader<'a>) -> &'a str {
    let requester = properties::get(header.properties, properties::REPLY_TO_CLIENT);
    requester
        .and_then(|id| str::from_utf8(id).ok())
        .unwrap_or_default()
}

pub(super) async fn pass_on(
    state: &State,
    client: &Client,
    command: &Command<'_>,
) -> Result<Answer, Failure> {
    let header = SendHeader::decode(command)?;
    check_sizes(&header, command.body, &state.options)?;
    // A slave delivers a reply, and can keep no copy of it.
    let mut topic = None;
    if state.is_master() {
        let (template, queues) = (header.default_topic, header.default_topic_queue_nums);
        topic = Some(create::topic_for_send(state, header.topic, template, queues).await?);
    }
    let requester = requester_in(&header);
    let undelivered = |why: &str| {
        let remark = format_args!("the requester {} {why}", Excerpt::new(requester));
        Failure::new(response::SYSTEM_ERROR, remark)
    };
    let found = (state.producers().with_id(requester)).map(|(to, member)| (to, member.head));
    let (connection, known) = found.ok_or_else(|| undelivered("is not online"))?;

    let (mut shown, mut frame, now) = (header.properties.to_vec(), Vec::new(), UnixMillis::now());
    properties::push(&mut shown, properties::PUSH_REPLY_TIME, now.0.to_string());
    let code = request::PUSH_REPLY_MESSAGE_TO_CLIENT;
    let head = Head::request(known.encoding, code, state.new_opaque());
    let pushed = SendHeader {
        properties: &shown,
        ..header
    };
    (pushed.write_spelled_out(head.write(&mut frame)))
        .field("bornHost", client.address.to_string().as_str())
        .field("storeHost", state.options.address.to_string().as_str())
        .field("storeTimestamp", now.0)
        .finish_with_body(command.body);
    let answered = tokio::time::timeout(PATIENCE, state.call(connection, head, frame)).await;
    if answered != Ok(Some(response::SUCCESS)) {
        return Err(undelivered("did not take the reply"));
    }

    if let Some(topic) = topic {
        let fields = fields_of(&header, command.body, client.address, &state.options);
        copies::store(state, &topic, fields, header.properties, &[], None)?.await?;
    }
    Ok(Answer::default()
        .field("msgId", 0)
        .field("queueId", header.queue_id)
        .field("queueOffset", 0))
}
