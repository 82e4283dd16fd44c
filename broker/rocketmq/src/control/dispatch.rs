//! Deals the requests that cores forward out to their handlers.

use ringmq_remoting::Command;
use ringmq_remoting::code::request::*;

use super::state::{Client, State};
use super::{
    admin, assign, clients, create, find, groups, pop, replies, reset, retry, transactions,
};
use crate::failure::Failure;
use crate::reply::Answer;

pub(super) async fn answer(
    state: &State,
    client: &Client,
    command: &Command<'_>,
) -> Result<Answer, Failure> {
    Ok(match command.head.code {
        HEART_BEAT => clients::heartbeat(state, client, command).await?.into(),
        UNREGISTER_CLIENT => clients::unregister(state, client.connection, command)?.into(),
        GET_CONSUMER_LIST_BY_GROUP => clients::list(state, command)?.into(),
        CHECK_CLIENT_CONFIG => clients::check_filter(state, command)?.into(),
        EXCHANGE_BROKER_HA_INFO => admin::ha_info(state, command)?,
        UPDATE_AND_CREATE_TOPIC => create::topic(state, command).await?.into(),
        GET_TOPIC_CONFIG => admin::topic_config(state, command)?.into(),
        GET_TOPIC_STATS_INFO => admin::topic_stats(state, command).await?.into(),
        GET_CONSUME_STATS => admin::consume_stats(state, command).await?.into(),
        UPDATE_AND_CREATE_SUBSCRIPTIONGROUP => groups::configure(state, command).await?.into(),
        GET_SUBSCRIPTIONGROUP_CONFIG => groups::config(state, command)?.into(),
        GET_ALL_SUBSCRIPTIONGROUP_CONFIG => groups::all_configs(state).into(),
        GET_CONSUMER_CONNECTION_LIST => groups::consumer_connections(state, command)?.into(),
        GET_PRODUCER_CONNECTION_LIST => groups::producer_connections(state, command)?.into(),
        LOCK_BATCH_MQ => groups::lock(state, command)?.into(),
        UNLOCK_BATCH_MQ => groups::unlock(state, command)?.into(),
        INVOKE_BROKER_TO_RESET_OFFSET => reset::reset(state, command).await?.into(),
        QUERY_MESSAGE => find::by_key(state, command).await?,
        VIEW_MESSAGE_BY_ID => find::by_offset(state, command).await?,
        CONSUMER_SEND_MSG_BACK => retry::send_back(state, command).await?.into(),
        RESUME_CHECK_HALF_MESSAGE => transactions::resume(state, command).await?.into(),
        SEND_REPLY_MESSAGE | SEND_REPLY_MESSAGE_V2 => {
            replies::pass_on(state, client, command).await?
        }
        QUERY_ASSIGNMENT => assign::assignment(state, command).await?.into(),
        SET_MESSAGE_REQUEST_MODE => assign::set_mode(state, command).await?.into(),
        POP_MESSAGE => pop::pop(state, client, command).await?,
        BATCH_ACK_MESSAGE => pop::acknowledge_many(state, command).await?.into(),
        code => return Err(Failure::unsupported(code)),
    })
}
