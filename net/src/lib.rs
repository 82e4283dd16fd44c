//! Connection buffers, sendfile and mailboxes between cores.
