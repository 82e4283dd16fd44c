//! A consumer's failure: the message is tried again later, or becomes a dead letter (request 36).

use ringmq_io::UnixMillis;
use ringmq_remoting::code::request;
use ringmq_remoting::message::Record;
use ringmq_remoting::{Command, Head, Language};

use super::find::{self, Kinds};
use super::state::State;
use super::{copies, create};
use crate::failure::Failure;
use crate::meaning::Hold;
use crate::topics::{OUT_OF_TRIES, max_retries};

/// The first retry waits for this level, which is 10 s, and each later one for the next.
const FIRST_LEVEL: u32 = 3;

pub(super) async fn send_back(state: &State, command: &Command<'_>) -> Result<(), Failure> {
    let fields = command.fields;
    let (name, level): (&str, i32) = (fields.required("group")?, fields.required("delayLevel")?);
    let asked_max = fields.optional::<i32>("maxReconsumeTimes")?;
    let found = find::at(state, fields.required("offset")?, Kinds::Queued).await?;
    let bytes = found.read(<[u8]>::to_vec);
    let (original, _) = Record::decode(&bytes)?;
    let group = create::group(state, name).await?;
    let tries = u32::try_from(original.reconsume_times).unwrap_or(0);
    let level = match u32::try_from(level) {
        Err(_) => Err("the consumer asked for no retry"),
        _ if tries >= max_retries(asked_max, Some(&group)) => Err(OUT_OF_TRIES),
        _ if group.settings.retry_queues == 0 => Err("the group has no retry queue"),
        Ok(0) => Ok(FIRST_LEVEL.saturating_add(tries)),
        Ok(level) => Ok(level),
    };
    let level = match level {
        Ok(level) => level,
        Err(reason) => return copies::bury(state, name, &[original], reason).await,
    };
    let topic = create::retry_topic(state, name).await?;
    let hold = Hold::after_level(level, &state.options, UnixMillis::now());
    copies::store_next_try(state, &topic, &original, None, Some(hold))?.await?;
    Ok(())
}

/// The Go client takes any response to a send-back for success, and would go past the message. If
/// it gets none, it consumes the message again.
pub(super) fn must_not_hear_of_failure(request: Head) -> bool {
    request.code == request::CONSUMER_SEND_MSG_BACK && request.language == Language::GO
}
