//! Why a start or a swap fails.

use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("bad list of voters: {0}")]
    Voters(String),
    #[error("cannot create the controller's store in {}: {reason}", folder.display())]
    Create { folder: PathBuf, reason: String },
    #[error("the controller's store in {} is in use by another process", folder.display())]
    InUse { folder: PathBuf },
    #[error(
        "the controller's store in {} is damaged or unreadable ({reason}); if the other voters are \
         healthy, remove the folder: this node then catches up from them",
        folder.display()
    )]
    Damaged { folder: PathBuf, reason: String },
    #[error(
        "the controller's store in {} belongs to {stored}, but this node is set up as {given}; \
         voters cannot be changed, so restore the setting",
        folder.display()
    )]
    OtherVoters {
        folder: PathBuf,
        stored: String,
        given: String,
    },
}

impl StartError {
    pub(crate) fn damaged(folder: &Path, reason: impl Display) -> Self {
        Self::Damaged {
            folder: folder.to_owned(),
            reason: reason.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SwapError {
    /// The swap may still take effect, if this voter led when it began.
    #[error("this voter does not lead a majority")]
    NotLeader,
    /// The swap may still take effect.
    #[error("a majority of the voters did not answer in time")]
    TimedOut,
    /// The swap may still take effect.
    #[error("this voter has stopped: {0}")]
    Stopped(String),
    #[error("the key and the value together exceed {limit} bytes")]
    TooLarge { limit: usize },
}
