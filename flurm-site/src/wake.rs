//! Wakes a node's agent.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};

/// Sends one byte to each address of `host`. The sockets learn of a refusal later.
pub(crate) fn send(host: &str, port: u16) -> io::Result<Vec<UdpSocket>> {
    Ok((host, port).to_socket_addrs()?.filter_map(|address| send_to(address).ok()).collect())
}

fn send_to(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = match address {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.connect(address)?;
    socket.send(b"!")?;
    Ok(socket)
}
