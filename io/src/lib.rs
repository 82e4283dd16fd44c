//! Submit an operation, get a completion.
