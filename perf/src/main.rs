//! Load and latency measurements for any Remoting broker.

fn main() {}
