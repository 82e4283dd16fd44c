//! What two stores say to each other, so that one log becomes a copy of the other, byte for byte
//! and segment for segment. The chores `ship` and `follow` do the talking.

pub(crate) mod links;

pub(crate) mod wire;
