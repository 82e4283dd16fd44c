//! Shares out queues for consumers that leave it to the broker (400), and sets who pops (401).

use std::collections::{BTreeMap, BTreeSet};

use ringmq_broker::{Change, MAX_QUEUES};
use ringmq_remoting::body::{
    AssignedQueue, Assignment, AssignmentQuery, Assignments, Body, MessageModel, RequestMode,
    RequestModeChange,
};
use ringmq_remoting::flags::perm;
use ringmq_remoting::name::{RETRY_PREFIX, validate_topic};
use ringmq_remoting::{Command, Excerpt};

use super::create;
use super::state::State;
use crate::failure::Failure;
use crate::topics;

/// The queue that stands for all of them.
const ANY_QUEUE: i32 = -1;

pub(super) async fn set_mode(state: &State, command: &Command<'_>) -> Result<(), Failure> {
    let change = RequestModeChange::decode(command.body)?;
    validate_topic(&change.topic)?;
    if change.topic.starts_with(RETRY_PREFIX) {
        return Err(Failure::invalid("a retry topic is always pulled"));
    }
    let group = create::group(state, &change.consumer_group)
        .await?
        .name
        .clone();
    let share = (change.mode == RequestMode::Pop).then_some(change.pop_share_queue_num);
    (state
        .link
        .change(Change::SetPopping(group, change.topic, share)))
    .await?;
    super::clients::rebalance(state, &change.consumer_group);
    Ok(())
}

/// A consumer asks any one of the topic's groups, which must answer for all of them.
pub(super) async fn assignment(state: &State, command: &Command<'_>) -> Result<Vec<u8>, Failure> {
    let query = AssignmentQuery::decode(command.body)?;
    let all = readable_queues(state, &query.topic).await?;
    let queues = all.len();
    let group = state.catalog.group(&query.consumer_group);
    let share = group.and_then(|group| group.settings.popped_topics.get(&query.topic).copied());
    let ids: BTreeSet<_> = (state.consumers().of(&query.consumer_group))
        .map(|(_, member)| member.client_id.clone())
        .collect();
    let (members, place) = (ids.len(), ids.iter().position(|id| *id == query.client_id));
    let chosen: BTreeSet<_> = match (query.message_model, place, share) {
        _ if queues == 0 => BTreeSet::new(),
        (MessageModel::Broadcasting, ..) => all.into_iter().collect(),
        (_, _, Some(share)) if share <= 0 || share as usize + 1 >= members => all
            .into_iter()
            .map(|(broker, _)| (broker, ANY_QUEUE))
            .collect(),
        (_, None, _) => BTreeSet::new(),
        (_, Some(place), Some(_)) if members > queues => [all[place % queues].clone()].into(),
        (_, Some(place), share) => {
            let owner = strategy(&query.strategy_name)?;
            // A member that pops also takes the queues of so many that follow it.
            let distance = |queue| (owner(queue, queues, members) + members - place) % members;
            let own = (0..queues).filter(|&queue| distance(queue) <= share.unwrap_or(0) as usize);
            own.map(|queue| all[queue].clone()).collect()
        }
    };
    let assign = |(broker_name, queue_id)| Assignment {
        message_queue: AssignedQueue {
            broker_name,
            queue_id,
            topic: query.topic.clone(),
        },
        mode: share.map_or(RequestMode::Pull, |_| RequestMode::Pop),
    };
    let message_queue_assignments = chosen.into_iter().map(assign).collect();
    Ok(Assignments {
        message_queue_assignments,
    }
    .encode())
}

/// Each queue's broker name and id, in the order that clients sort them in.
async fn readable_queues(state: &State, topic: &str) -> Result<Vec<(String, i32)>, Failure> {
    let route = state.registration.route(topic).await?;
    let mut counts: BTreeMap<_, _> = (route.queue_datas.into_iter())
        .filter(|queues| queues.perm & perm::READ != 0)
        .map(|queues| (queues.broker_name, queues.read_queue_nums))
        .collect();
    // A name server may not have heard of the latest change here.
    if let Some(own) = topics::settings(&state.catalog, &state.options, topic) {
        counts.insert(state.options.broker_name.clone(), own.read_queues);
    }
    if counts.values().map(|&count| u64::from(count)).sum::<u64>() > MAX_QUEUES.into() {
        let remark = format_args!("a broker shares out at most {MAX_QUEUES} queues of a topic");
        return Err(Failure::invalid(remark));
    }
    let queues =
        |(broker, count): (String, u32)| (0..count as i32).map(move |id| (broker.clone(), id));
    Ok(counts.into_iter().flat_map(queues).collect())
}

/// Which of so many members gets a queue, of so many. They must agree with the clients' own.
fn strategy(name: &str) -> Result<fn(usize, usize, usize) -> usize, Failure> {
    match name {
        "AVG_BY_CIRCLE" => Ok(|queue, _, members| queue % members),
        "AVG" => Ok(|queue, queues, members| {
            // The first members get one queue more than the rest.
            let (least, larger) = (queues / members, queues % members);
            match queue.checked_sub(larger * (least + 1)) {
                Some(past) => larger + past / least,
                None => queue / (least + 1),
            }
        }),
        _ => Err(Failure::invalid(format_args!(
            "the broker shares out queues by AVG or AVG_BY_CIRCLE, and not by {}",
            Excerpt::new(name)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_are_shared_out_as_the_java_client_does_it() {
        let owners = |name, queues, members| {
            let owner = strategy(name).unwrap();
            Vec::from_iter((0..queues).map(|queue| owner(queue, queues, members)))
        };
        assert_eq!(owners("AVG", 8, 3), [0, 0, 0, 1, 1, 1, 2, 2]);
        assert_eq!(owners("AVG", 2, 5), [0, 1]);
        assert_eq!(owners("AVG_BY_CIRCLE", 5, 3), [0, 1, 2, 0, 1]);
    }
}
