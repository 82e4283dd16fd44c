//! The broker's ports, all taken before anything is stored.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};

use anyhow::Result;
use socket2::{Domain, Socket, Type};

use crate::settings::Settings;

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;

pub struct Listeners {
    pub name_server: Option<TcpListener>,
    pub broker: TcpListener,
    pub vip: Option<TcpListener>,
    pub http: TcpListener,
    pub replication: TcpListener,
}

impl Listeners {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let bind = |what: &str, key: &str, port: u16| {
            let address = SocketAddr::new(settings.bind_ip, port);
            listen(address).map_err(|error| {
                let cure = match error.kind() {
                    ErrorKind::AddrInUse => {
                        format!("Stop the program that has the port, or change {key}")
                    }
                    ErrorKind::AddrNotAvailable => {
                        "Set bindAddress to one of this machine's".into()
                    }
                    _ => format!("Check bindAddress and {key}"),
                };
                let message = format!("cannot listen on {address} for {what}: {error}. {cure}");
                io::Error::new(error.kind(), message)
            })
        };
        let vip = |port| bind("the VIP port, 2 below the broker's", "listenPort", port);
        let name_server = |port| bind("the name server", "namesrvListenPort", port);
        let name_server = match settings.name_server_port().map(name_server) {
            Some(Err(error))
                if error.kind() == ErrorKind::AddrInUse
                    && settings.name_server_may_be_another() =>
            {
                None
            }
            bound => bound.transpose()?,
        };
        Ok(Self {
            name_server,
            broker: bind("the broker", "listenPort", settings.listen_port)?,
            vip: settings.vip_port().map(vip).transpose()?,
            http: bind("metrics", "httpListenPort", settings.http_listen_port)?,
            replication: bind("replication", "haListenPort", settings.ha_listen_port)?,
        })
    }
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
