//! Which requests a broker passes on to its group's elected master.
//!
//! A stock client fetches routes every 30 s, and nothing that a server says makes it do so sooner.
//! Until then it writes to the broker that was the master, so that one passes its writes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ringmq_remoting::Head;
use ringmq_remoting::code::request::*;

/// On while controllers decide, and this broker takes no writes. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Relaying(Arc<AtomicBool>);

impl Relaying {
    pub fn set(&self, is_on: bool) {
        self.0.store(is_on, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Whether later requests of the same client must not overtake it. These are answered promptly.
pub(crate) fn keeps_order(request: Head) -> bool {
    matches!(
        request.code,
        SEND_MESSAGE | SEND_MESSAGE_V2 | SEND_BATCH_MESSAGE | UPDATE_CONSUMER_OFFSET
    )
}

pub(crate) fn needs_master(request: Head) -> bool {
    matches!(
        request.code,
        SEND_MESSAGE
            | SEND_MESSAGE_V2
            | SEND_BATCH_MESSAGE
            | SEND_REPLY_MESSAGE
            | SEND_REPLY_MESSAGE_V2
            | UPDATE_CONSUMER_OFFSET
            | CONSUMER_SEND_MSG_BACK
            | END_TRANSACTION
            | RECALL_MESSAGE
            | LOCK_BATCH_MQ
            | UNLOCK_BATCH_MQ
            | POP_MESSAGE
            | ACK_MESSAGE
            | BATCH_ACK_MESSAGE
            | CHANGE_MESSAGE_INVISIBLETIME
            | UPDATE_AND_CREATE_TOPIC
            | UPDATE_AND_CREATE_SUBSCRIPTIONGROUP
            | SET_MESSAGE_REQUEST_MODE
            | INVOKE_BROKER_TO_RESET_OFFSET
            | RESUME_CHECK_HALF_MESSAGE
    )
}
