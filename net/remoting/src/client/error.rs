//! What can go wrong in a call.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use crate::body::BodyError;
use crate::code::response;
use crate::message::LimitError;
use crate::{Command, Excerpt, FieldError, FrameError};

const MAX_REMARK_CHARS: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot connect to {addr}: {error}")]
    Connect { addr: Excerpt, error: io::Error },
    #[error("the connection to {peer} failed: {error}")]
    Io { peer: SocketAddr, error: io::Error },
    #[error("{peer} closed the connection")]
    Closed { peer: SocketAddr },
    #[error("{peer} did not answer within {waited:?}")]
    TimedOut { peer: SocketAddr, waited: Duration },
    #[error("{peer} did not answer in RocketMQ's Remoting protocol: {error}")]
    Frame { peer: SocketAddr, error: FrameError },
    #[error("the server refused with code {code}: {remark}")]
    Refused { code: i32, remark: String },
    #[error("the response is malformed: {0}")]
    Field(FieldError),
    #[error("the response is malformed: {0}")]
    Body(BodyError),
    #[error("the request takes {0} bytes, above the protocol's limit of 16 MiB")]
    RequestTooLarge(usize),
    #[error(transparent)]
    Limit(#[from] LimitError),
    #[error("no broker has a writable queue for the topic {0}")]
    NoWritableQueue(Excerpt),
}

// By hand, since `#[from]` would make error chains print the cause twice.
impl From<FieldError> for ClientError {
    fn from(error: FieldError) -> Self {
        Self::Field(error)
    }
}

impl From<BodyError> for ClientError {
    fn from(error: BodyError) -> Self {
        Self::Body(error)
    }
}

impl ClientError {
    /// The refusal in `response`, with its remark made safe for a terminal.
    pub fn refused(response: &Command<'_>) -> Self {
        let remark = response
            .remark
            .unwrap_or("no reason given")
            .chars()
            .take(MAX_REMARK_CHARS);
        Self::Refused {
            code: response.head.code,
            remark: remark
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect(),
        }
    }

    /// The response code, if the server answered and said no.
    pub fn refusal_code(&self) -> Option<i32> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }
}

/// Turns a response with any code but 0 into [`ClientError::Refused`].
pub fn expect_success(response: Command<'_>) -> Result<Command<'_>, ClientError> {
    match response.head.code {
        response::SUCCESS => Ok(response),
        _ => Err(ClientError::refused(&response)),
    }
}
