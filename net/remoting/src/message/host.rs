//! Socket addresses as records and message ids hold them: the IP, then the port as an `i32`.

use std::net::{IpAddr, SocketAddr};

use bytes::BufMut;

use crate::reader::Reader;

/// An IPv4-mapped address counts as IPv4, because the C++ client cannot read IPv6 hosts.
#[inline]
pub(super) fn is_v6(host: SocketAddr) -> bool {
    host.ip().to_canonical().is_ipv6()
}

#[inline]
pub(super) fn encoded_len(is_v6: bool) -> usize {
    if is_v6 { 20 } else { 8 }
}

#[inline]
pub(super) fn encode(host: SocketAddr, out: &mut impl BufMut) {
    match host.ip().to_canonical() {
        IpAddr::V4(ip) => out.put_slice(&ip.octets()),
        IpAddr::V6(ip) => out.put_slice(&ip.octets()),
    }
    out.put_u32(host.port().into());
}

#[inline]
pub(super) fn decode(reader: &mut Reader<'_>, is_v6: bool) -> Option<SocketAddr> {
    let ip = if is_v6 {
        IpAddr::from(reader.array::<16>()?)
    } else {
        reader.array::<4>()?.into()
    };
    Some(SocketAddr::new(ip, reader.u32()?.try_into().ok()?))
}
