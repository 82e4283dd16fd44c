//! RingMQ's RocketMQ front end and name server.
