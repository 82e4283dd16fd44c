//! Tests of the `ringmq` binary, run as its users run it.

mod bad_input;
mod commands;
mod metrics;
mod power_cut;
mod restart;
mod slow_reader;
mod startup;
mod support;
