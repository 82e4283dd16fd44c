//! One store on a simulated disk, with one chosen fault at a time. The broker's simulation mixes
//! them at random.

mod bench;
mod damage;
mod held;
mod keys;
mod recovery;
mod replication;
mod retention;
