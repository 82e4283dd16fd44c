//! Tests of the `ringmq` binary, run as its users run it.

mod bad_input;
mod cold_reads;
mod commands;
mod corners;
mod damage;
mod failover;
mod format;
mod full_disk;
mod log_tools;
mod metrics;
mod name_server;
mod overload;
mod power_cut;
mod rebuild;
mod replication;
mod restart;
mod retention;
mod scale_out;
mod slow_reader;
mod standing;
mod startup;
mod support;
