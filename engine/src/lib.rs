//! One shard's store: commit log, consume queues and group commit.
