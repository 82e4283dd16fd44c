//! RocketMQ's Remoting wire format, and a client for it.
