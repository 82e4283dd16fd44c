//! What a server's process needs, whether it is a broker or a name server.

use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpListener};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, Type};
use tokio::signal::unix::{SignalKind, signal};

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;

pub fn prepare() {
    end_process_on_panic();
    allow_most_open_files();
}

/// `key` is the setting that gives the port.
pub fn bind(address: SocketAddr, what: &str, key: &str) -> io::Result<TcpListener> {
    listen(address).map_err(|error| {
        let cure = match error.kind() {
            ErrorKind::AddrInUse => format!("Stop the program that has the port, or change {key}"),
            ErrorKind::AddrNotAvailable => "Set bindAddress to one of this machine's".into(),
            _ => format!("Check bindAddress and {key}"),
        };
        let message = format!("cannot listen on {address} for {what}: {error}. {cure}");
        io::Error::new(error.kind(), message)
    })
}

/// Ends at the first SIGTERM or SIGINT since this call.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub fn greet(greeting: &str) {
    // A server whose output nobody reads should still serve.
    let _ = io::stdout().write_all(greeting.as_bytes());
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(
        Domain::for_address(address),
        Type::STREAM.nonblocking(),
        None,
    )?;
    // A restart must not wait for the last run's connections to time out.
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// A broker that has lost a thread would look alive and answer some requests never. The log loses
/// nothing when the process ends.
fn end_process_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

/// Each connection and each segment takes one, and the usual soft limit is only 1,024.
fn allow_most_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    ) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
