//! RingMQ's RocketMQ front end and name server.
//!
//! A [`Front`] on each core serves the requests that take one step: sends, pulls, offsets and
//! acknowledgements. It forwards all else to [`Control`], on the control thread, which keeps the
//! consumer groups, changes the catalog and shares that thread with the [`NameServer`] and the
//! broker's [`Registration`] with others.

mod accept;
mod caller;
mod control;
mod encoder;
mod failure;
mod filter;
mod front;
mod local;
mod mail;
mod meaning;
mod namesrv;
mod options;
mod record;
mod registration;
mod relay;
mod reply;
mod requests;
mod sql;
mod subscriptions;
mod topics;

pub use control::Control;
pub use front::Front;
pub use local::{Controlled, LocalBroker, Standing};
pub use mail::{Mail, Traffic};
pub use namesrv::NameServer;
pub use options::{Options, TransactionOptions};
pub use record::stamp;
pub use registration::{Pace, Registration};
pub use relay::Relaying;
