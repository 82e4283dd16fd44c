//! Finds this broker in `controllerAddr`.

use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};

use anyhow::{Result, bail};

use super::keys::Settings;

impl Settings {
    /// The entry of `controllerAddr` that leads to this broker, if one does. It may look names up.
    pub fn own_controller(&self) -> Result<Option<&str>> {
        let port = self.controller_listen_port;
        let listed = self
            .controller_addr
            .iter()
            .filter(|_| self.enable_controller_mode);
        let resolved: Vec<_> = listed
            .filter(|address| address.ends_with(&format!(":{port}")))
            .map(|address| {
                (
                    address.as_str(),
                    Vec::from_iter(address.to_socket_addrs().into_iter().flatten()),
                )
            })
            .collect();
        let matching = |is_own: &dyn Fn(&SocketAddr) -> bool| {
            let own = resolved
                .iter()
                .filter(|(_, found)| found.iter().any(is_own));
            Vec::from_iter(own.map(|&(address, _)| address))
        };
        let mut own = matching(&|found| {
            [self.advertised_ip, self.replication_ip, self.bind_ip].contains(&found.ip())
        });
        if own.is_empty() && self.bind_ip.is_unspecified() {
            own = matching(&|found| UdpSocket::bind((found.ip(), 0)).is_ok());
        }
        match own[..] {
            [first, second, ..] => bail!(
                "{first} and {second} in controllerAddr both lead to this broker. List each controller once."
            ),
            _ => Ok(own.first().copied()),
        }
    }

    /// The name that controllers and replicas know this broker's group by.
    pub fn group_name(&self) -> String {
        format!("{}/{}", self.broker_cluster_name, self.broker_name)
    }
}
