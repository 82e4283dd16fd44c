//! Shards, the catalog and the loop that each core runs.
