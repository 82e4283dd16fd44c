//! A message broker for RocketMQ clients, built on io_uring.

fn main() {}
