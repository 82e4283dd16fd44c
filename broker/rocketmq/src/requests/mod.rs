//! The requests that a core serves itself: each becomes one request to a shard, and that shard's
//! reply becomes the response. Nothing here touches a socket or a clock.

mod held;
mod offsets;
mod plan;
mod pull;
mod receipts;
mod send;

use std::net::SocketAddr;
use std::sync::Arc;

use ringmq_broker::{Catalog, Reply};
use ringmq_engine::Shortfall;
use ringmq_io::{FileRange, Now};
use ringmq_remoting::code::{request, response};
use ringmq_remoting::{Command, Head};

use crate::encoder::Encoder;
use crate::failure::Failure;
use crate::options::Options;
use crate::relay;
use crate::reply::write_head;
use crate::subscriptions::Subscriptions;
pub(crate) use plan::{Ask, OffsetQuestion, Plan, Then, YoungQueue, in_topic, queue_in};
pub(crate) use pull::{
    MAX_BYTES, MAX_PATIENCE, check_permission, readable_queue, respond as respond_to_pull,
};
pub(crate) use receipts::invisible_time;
use send::Sends;
pub(crate) use send::{check_sizes, fields_of};

pub(crate) struct Planner {
    options: Arc<Options>,
    catalog: Arc<Catalog>,
    sends: Sends,
}

pub(crate) fn is_send(head: Head) -> bool {
    matches!(
        head.code,
        request::SEND_MESSAGE | request::SEND_MESSAGE_V2 | request::SEND_BATCH_MESSAGE
    )
}

impl Planner {
    pub fn new(options: Arc<Options>, catalog: Arc<Catalog>, random: u64) -> Self {
        let encoder = Encoder::new(&options, random);
        Self {
            options,
            catalog,
            sends: Sends { encoder, turn: 0 },
        }
    }

    pub fn relays(&self, request: Head) -> bool {
        self.options.relaying.is_on() && relay::needs_master(request)
    }

    pub fn plan(
        &mut self,
        command: &Command,
        client: SocketAddr,
        subscriptions: &mut Subscriptions,
        now: Now,
    ) -> Result<Plan, Failure> {
        let catalog = &*self.catalog;
        match command.head.code {
            _ if self.relays(command.head) => Ok(Plan::Relay),
            _ if is_send(command.head) => send::plan(
                command,
                client,
                catalog,
                &self.options,
                &mut self.sends,
                now.unix,
            ),
            request::PULL_MESSAGE | request::LITE_PULL_MESSAGE => {
                pull::plan(command, catalog, &self.options, subscriptions, now.instant)
            }
            request::UPDATE_CONSUMER_OFFSET => {
                offsets::plan_commit(command, catalog, &self.options)
            }
            // A broker that takes no writes may not have heard of the topic yet.
            request::QUERY_CONSUMER_OFFSET if self.options.relaying.is_on() => {
                offsets::plan_group_offset(command, catalog).map_err(Failure::passing)
            }
            request::QUERY_CONSUMER_OFFSET => offsets::plan_group_offset(command, catalog),
            request::GET_MIN_OFFSET
            | request::GET_MAX_OFFSET
            | request::GET_EARLIEST_MSG_STORETIME => {
                offsets::plan_bound(command, catalog, subscriptions)
            }
            request::SEARCH_OFFSET_BY_TIMESTAMP => offsets::plan_search(command, catalog),
            request::END_TRANSACTION => held::plan_end(command),
            request::RECALL_MESSAGE => held::plan_recall(command, &self.options),
            request::ACK_MESSAGE | request::CHANGE_MESSAGE_INVISIBLETIME => {
                receipts::plan(command, catalog, now.unix)
            }
            _ => Ok(Plan::Forward),
        }
    }

    /// Writes the response to `out`, and returns the runs of its body, which must follow.
    pub fn respond(
        &self,
        request: Head,
        then: &Then,
        reply: Reply,
        out: &mut Vec<u8>,
    ) -> Vec<FileRange> {
        match (then, reply) {
            (Then::Acknowledge(sent), Reply::Appended(placements)) => {
                send::respond(
                    request.response(response::SUCCESS),
                    sent,
                    &placements,
                    &self.options,
                    out,
                );
            }
            (Then::Acknowledge(sent), Reply::AppendedAlone(placements, shortfall)) => {
                let code = match shortfall {
                    Shortfall::NoReplica => response::SLAVE_NOT_AVAILABLE,
                    Shortfall::TimedOut => response::FLUSH_SLAVE_TIMEOUT,
                };
                send::respond(
                    request.response(code),
                    sent,
                    &placements,
                    &self.options,
                    out,
                );
            }
            (Then::Confirm(fields), Reply::Done) => {
                write_head(request.response(response::SUCCESS), fields, 0, out)
            }
            (Then::Deliver(_), Reply::Pulled(pulled)) => {
                return pull::respond(request, pulled, out);
            }
            (Then::TellOffset(question), reply) => offsets::respond(request, question, reply, out),
            (then, reply) => unreachable!("{reply:?} cannot answer {then:?}"),
        }
        Vec::new()
    }
}
