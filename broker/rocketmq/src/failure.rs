//! The answer to a request that cannot be served: a response code, and plain words for the user.

use std::fmt::Display;

use ringmq_broker::Refusal;
use ringmq_engine::WriteError;
use ringmq_remoting::body::BodyError;
use ringmq_remoting::code::{request, response};
use ringmq_remoting::message::{BatchError, LimitError, RecordError};
use ringmq_remoting::name::NameError;
use ringmq_remoting::{Excerpt, FieldError, Head};

#[derive(Clone, Debug)]
pub struct Failure {
    code: i32,
    remark: String,
    /// Whether it says only that the broker is between two roles.
    is_passing: bool,
}

impl Failure {
    pub(crate) fn new(code: i32, remark: impl Display) -> Self {
        let remark = remark.to_string();
        Self {
            code,
            remark,
            is_passing: false,
        }
    }

    pub(crate) fn passing(self) -> Self {
        Self {
            is_passing: true,
            ..self
        }
    }

    pub(crate) fn invalid(remark: impl Display) -> Self {
        Self::new(response::INVALID_PARAMETER, remark)
    }

    /// A message that would be refused again, so that clients do not retry it.
    pub(crate) fn illegal(remark: impl Display) -> Self {
        Self::new(response::MESSAGE_ILLEGAL, remark)
    }

    pub(crate) fn unsupported(code: i32) -> Self {
        let remark = format_args!("RingMQ does not support request code {code}");
        Self::new(response::REQUEST_CODE_NOT_SUPPORTED, remark)
    }

    pub(crate) fn no_topic(name: &str) -> Self {
        let remark = format_args!("the topic {} does not exist", Excerpt::new(name));
        Self::new(response::TOPIC_NOT_EXIST, remark)
    }

    pub(crate) fn no_group(name: &str) -> Self {
        let remark = format_args!("the group {} does not exist", Excerpt::new(name));
        Self::new(response::SUBSCRIPTION_GROUP_NOT_EXIST, remark)
    }

    pub(crate) fn no_broker(name: &str) -> Self {
        let remark = format_args!("no broker named {} is registered", Excerpt::new(name));
        Self::new(response::SYSTEM_ERROR, remark)
    }

    pub(crate) fn no_offset() -> Self {
        Self::new(
            response::QUERY_NOT_FOUND,
            "the group has committed no offset on this queue",
        )
    }

    /// Answers `request`, unless it wants no answer or would misread it. Clients take any error on
    /// a query for a group's offset for "none", and start at the queue's end. A timeout they repeat.
    pub(crate) fn write(&self, request: Head, out: &mut Vec<u8>) {
        let is_misread = self.is_passing && request.code == request::QUERY_CONSUMER_OFFSET;
        if !request.is_one_way() && !is_misread {
            let head = request.response(self.code);
            head.write_with_remark(out, &self.remark).finish();
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.remark)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::Write(WriteError::TooLarge { .. }) => response::MESSAGE_ILLEGAL,
            // Producers try another broker on this one.
            Refusal::Write(_) => response::SERVICE_NOT_AVAILABLE,
            Refusal::NotReady | Refusal::Interrupted => {
                return Self::new(response::SERVICE_NOT_AVAILABLE, refusal).passing();
            }
            Refusal::TooManyQueues(_) => response::INVALID_PARAMETER,
            Refusal::NotHeld => response::ILLEGAL_OPERATION,
            Refusal::NotLent => response::NO_MESSAGE,
            _ => response::SYSTEM_ERROR,
        };
        Self::new(code, refusal)
    }
}

macro_rules! failures {
    ($($error:ty => $make:ident,)*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::$make(error)
            }
        }
    )*};
}

failures! {
    FieldError => invalid,
    NameError => invalid,
    BodyError => invalid,
    BatchError => illegal,
    LimitError => illegal,
    RecordError => illegal,
}
