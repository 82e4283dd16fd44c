//! Accepting clients on the control thread.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

const PAUSE: Duration = Duration::from_millis(100);

/// Running out of file descriptors pauses accepting, and nothing else.
pub(crate) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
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
