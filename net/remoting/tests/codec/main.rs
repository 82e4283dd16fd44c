//! The codec, through its public interface.

mod bodies;
mod frames;
mod headers;
mod json_oracle;
mod messages;
mod support;
