//! A producer's word on a message that is held: ending a transaction (37), recalling a timer (370).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use ringmq_broker::Request;
use ringmq_engine::{HeldKey, Placement, Settlement, Verdict};
use ringmq_io::UnixMillis;
use ringmq_remoting::Command;
use ringmq_remoting::code::response;
use ringmq_remoting::flags::sys;
use ringmq_remoting::message::{Record, properties};

use super::plan::{Ask, Plan, Then};
use crate::failure::Failure;
use crate::options::Options;
use crate::record;

/// The plan to settle the record at `physical_offset`, if it is held until `due` and `is_meant`.
fn settle(
    physical_offset: i64,
    due: UnixMillis,
    verdict: Verdict,
    then: Then,
    is_meant: impl Fn(&Record) -> bool + Send + 'static,
) -> Option<Plan> {
    let (shard, id) = record::place_of(physical_offset)?;
    let request = Request::Settle(Settlement {
        key: HeldKey { due, id },
        verdict,
        is_meant: Box::new(move |bytes| Record::decode(bytes).is_ok_and(|(r, _)| is_meant(&r))),
    });
    Some(Plan::Ask(Ask {
        shard,
        request,
        then,
        bytes: 0,
    }))
}

pub(super) fn plan_end(command: &Command) -> Result<Plan, Failure> {
    let fields = command.fields;
    let verdict = match fields.required("commitOrRollback")? {
        sys::TRANSACTION_COMMIT => Verdict::Release,
        sys::TRANSACTION_ROLLBACK => Verdict::Discard,
        // The producer does not know yet, and will be asked again.
        0 => return Ok(Plan::Nothing),
        other => {
            let remark = format_args!("commitOrRollback is {other}, not 0, 8 or 12");
            return Err(Failure::invalid(remark));
        }
    };
    let group: &str = fields.required("producerGroup")?;
    ringmq_remoting::name::validate_group(group)?;
    let group = group.to_owned();
    let is_theirs =
        move |half: &Record| half.property(properties::PGROUP) == Some(group.as_bytes());
    let (offset, then) = (
        fields.required("commitLogOffset")?,
        Then::Confirm(Vec::new()),
    );
    settle(offset, HeldKey::NEVER, verdict, then, is_theirs)
        .ok_or_else(|| Failure::invalid("commitLogOffset cannot be negative"))
}

/// Clients read the topic and the broker's name from it, and leave the time to the broker.
pub(super) fn recall_handle(
    topic: &str,
    placement: &Placement,
    unique_key: &[u8],
    options: &Options,
) -> String {
    let (due, offset) = (placement.offset, record::physical_offset(placement));
    let head = format!("v1 {topic} {} {due}@{offset} ", options.broker_name);
    // Java drops an empty last part, and then refuses the handle.
    let unique_key = if unique_key.is_empty() {
        b"-"
    } else {
        unique_key
    };
    URL_SAFE.encode([head.as_bytes(), unique_key].concat())
}

pub(super) fn plan_recall(command: &Command, options: &Options) -> Result<Plan, Failure> {
    if !options.allows_recall {
        let remark = "recall is off, since recallMessageEnable is false";
        return Err(Failure::new(response::NO_PERMISSION, remark));
    }
    let topic: &str = command.fields.required("topic")?;
    let handle: &str = command.fields.required("recallHandle")?;
    let plan = || {
        let text = String::from_utf8(URL_SAFE.decode(handle).ok()?).ok()?;
        let place = text.strip_prefix(&format!("v1 {topic} {} ", options.broker_name))?;
        let (place, unique_key) = place.split_once(' ')?;
        let (due, offset) = place.split_once('@')?;
        let due = Some(UnixMillis(due.parse().ok()?)).filter(|&due| due < HeldKey::NEVER)?;
        let then = Then::Confirm(vec![("msgId", unique_key.into())]);
        let (topic, key) = (topic.to_owned(), unique_key.to_owned());
        settle(
            offset.parse().ok()?,
            due,
            Verdict::Discard,
            then,
            move |timer| {
                timer.topic == topic
                    && timer.property(properties::TIMER_OUT_MS).is_some()
                    && (key == "-" || timer.property(properties::UNIQ_KEY) == Some(key.as_bytes()))
            },
        )
    };
    let remark = "this broker gave no such recall handle for this topic";
    plan().ok_or_else(|| Failure::new(response::ILLEGAL_OPERATION, remark))
}
