//! Accepting clients on the control thread.

use std::net::SocketAddr;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};

/// A peer that has vanished, or has taken no byte of what waits for it, is dropped after this long.
const SILENCE_LIMIT: Duration = Duration::from_mins(2);
/// A socket takes no more while this much of it is unsent. The rest stays as file ranges, and the
/// kernel's copies stay in the CPU's cache.
const MAX_UNSENT: u32 = 256 << 10;
const PAUSE: Duration = Duration::from_millis(100);

/// Running out of file descriptors pauses accepting, and nothing else.
pub(crate) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok((stream, client)) => match tune(&stream) {
                Ok(()) => return (stream, client),
                Err(error) => tracing::warn!("cannot serve {client}: {error}"),
            },
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("cannot accept connections, and will keep trying: {error}");
                }
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
}

fn tune(stream: &TcpStream) -> std::io::Result<()> {
    let (socket, probe_after) = (SockRef::from(stream), SILENCE_LIMIT / 4);
    socket.set_tcp_keepalive(
        &TcpKeepalive::new()
            .with_time(probe_after)
            .with_interval(probe_after),
    )?;
    socket.set_tcp_notsent_lowat(MAX_UNSENT)?;
    socket.set_tcp_user_timeout(Some(SILENCE_LIMIT))
}
