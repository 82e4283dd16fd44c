//! Sends, which need no ring: they never wait, and a socket that has room takes them at once.

use std::io;

use rustix::net::SendFlags;

use super::files;
use crate::{FileRange, Socket};

pub(super) fn send(socket: &Socket, bytes: &[u8], more: bool) -> io::Result<usize> {
    let mut flags = SendFlags::NOSIGNAL;
    flags.set(SendFlags::MORE, more);
    Ok(rustix::net::send(files::stream(socket), bytes, flags)?)
}

pub(super) fn send_file(socket: &Socket, range: &FileRange) -> io::Result<usize> {
    let (stream, file) = (files::stream(socket), files::map_of(range).descriptor());
    let mut at = range.at;
    match rustix::fs::sendfile(stream, file, Some(&mut at), range.len)? {
        // Somebody has cut the file short.
        0 if range.len > 0 => Err(io::ErrorKind::WriteZero.into()),
        sent => Ok(sent),
    }
}

pub(super) fn send_both(
    socket: &Socket,
    bytes: &[u8],
    range: Option<&FileRange>,
) -> io::Result<usize> {
    match range {
        None => send(socket, bytes, false),
        Some(range) if bytes.is_empty() => send_file(socket, range),
        Some(range) => match send(socket, bytes, true)? {
            // The next send meets any error again.
            sent if sent == bytes.len() => Ok(sent + send_file(socket, range).unwrap_or(0)),
            sent => Ok(sent),
        },
    }
}

pub(super) fn shut_down(socket: &Socket) {
    // Fails only when the peer has already reset the connection.
    let _ = files::stream(socket).shutdown(std::net::Shutdown::Both);
}
