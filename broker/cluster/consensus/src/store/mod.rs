//! What a voter keeps on disk: one redb file, in which every value is JSON.

mod disk;
mod file;
mod log;
mod machine;
mod tables;
#[cfg(test)]
mod tests;

pub(crate) use disk::Disk;
pub(crate) use log::Log;
pub(crate) use machine::Machine;
pub(crate) use tables::ADMITTED;
