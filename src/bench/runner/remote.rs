//! The network rows between two machines.
//!
//! The client connects by TCP and sends a greeting with its UDP port. The server joins a UDP socket
//! to that port of that host, repeats the greeting, and echoes on both until the client leaves.
//! So it answers no datagram from anyone else.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::Duration;

use super::call::{Call, ENDLESS, call};
use super::gate::Verified;
use super::os::{Fd, Mapping, checked, signals};
use super::stage::Stage;
use crate::base::error::{Error, Result, describe};

/// The last byte is the protocol's version. Two bytes of port follow.
const GREETING: &[u8; 8] = b"asmgate1";
/// How long a silent client may keep the server to itself.
const IDLE_LIMIT: Duration = Duration::from_secs(60);

/// The client's two sockets.
pub(super) struct Session {
    pub tcp: Fd,
    pub udp: Fd,
}

impl Session {
    pub fn connect(address: &str, patience: Duration) -> Result<Session> {
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in resolve(address)? {
            outcome = outcome.or_else(|_| Session::greet(address, patience));
        }
        outcome.map_err(|cause| {
            Error::new(format!("cannot use the peer {address}: {}", describe(&cause))).help(
                "start `asmgate bench ipc --serve ADDRESS` there; it takes one client at a time",
            )
        })
    }

    fn greet(address: SocketAddr, patience: Duration) -> io::Result<Session> {
        let mut tcp = TcpStream::connect_timeout(&address, patience)?;
        tcp.set_nodelay(true)?;
        let udp = UdpSocket::bind(with_port(tcp.local_addr()?, 0))?;
        udp.connect(address)?;
        tcp.write_all(&[&GREETING[..], &udp.local_addr()?.port().to_be_bytes()].concat())?;
        expect_greeting(&mut tcp, patience)?;
        // A timeout would be timed with each read. The watchdog takes over.
        tcp.set_read_timeout(None)?;
        Ok(Session { tcp: Fd::new(tcp), udp: Fd::new(udp) })
    }
}

/// Serves one client after another, until Ctrl-C.
pub(super) fn serve(
    address: &str,
    stage: &Stage,
    echo: Verified,
    notify: &dyn Fn(&str),
) -> Result<()> {
    let failed = |cause| Error::new(format!("cannot serve on {address}: {}", describe(&cause)));
    let listener = TcpListener::bind(&*resolve(address)?).map_err(failed)?;
    notify(&format!("serving on {} until Ctrl-C", listener.local_addr().map_err(failed)?));
    while !signals::was_interrupted() {
        if !has_caller(&listener) {
            continue;
        }
        let (tcp, client) = listener.accept().map_err(failed)?;
        match answer(tcp, stage, echo) {
            Ok(()) => notify(&format!("served {client}")),
            Err(cause) => notify(&format!("turned away {client}: {}", describe(&cause))),
        }
    }
    Ok(())
}

/// Waits a moment for a connection. `accept` alone would wait on through Ctrl-C.
fn has_caller(listener: &TcpListener) -> bool {
    let mut watched = libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one local entry.
    checked(unsafe { libc::poll(&mut watched, 1, 1000) }).is_ok_and(|ready| ready > 0)
}

fn answer(mut tcp: TcpStream, stage: &Stage, echo: Verified) -> io::Result<()> {
    expect_greeting(&mut tcp, stage.patience)?;
    let mut port = [0; 2];
    tcp.read_exact(&mut port)?;
    let udp = UdpSocket::bind(tcp.local_addr()?)?;
    udp.connect(with_port(tcp.peer_addr()?, u16::from_be_bytes(port)))?;
    let _udp_server = echo_on(echo, Fd::new(udp))?.spawn(stage.cpu, ENDLESS)?;

    tcp.set_nodelay(true)?;
    tcp.set_read_timeout(Some(IDLE_LIMIT))?;
    tcp.set_write_timeout(Some(IDLE_LIMIT))?;
    tcp.write_all(GREETING)?;
    echo_on(echo, Fd::new(tcp))?.run(ENDLESS);
    Ok(())
}

fn echo_on(echo: Verified, socket: Fd) -> io::Result<Call> {
    let word = Mapping::holding(&[0u32])?;
    // SAFETY: the loop takes two descriptors and a word.
    Ok(unsafe { call!(echo, socket, socket, word) })
}

fn expect_greeting(tcp: &mut TcpStream, patience: Duration) -> io::Result<()> {
    let mut greeting = [0; GREETING.len()];
    tcp.set_read_timeout(Some(patience))?;
    match tcp.read_exact(&mut greeting) {
        Ok(()) if greeting == *GREETING => Ok(()),
        _ => Err(io::Error::other("it did not greet as this version of asmgate does")),
    }
}

fn resolve(address: &str) -> Result<Vec<SocketAddr>> {
    address.to_socket_addrs().map(Vec::from_iter).map_err(|cause| {
        Error::new(format!("cannot use the address {address}: {}", describe(&cause)))
            .help("write it as HOST:PORT, such as 127.0.0.1:7000")
    })
}

fn with_port(mut address: SocketAddr, port: u16) -> SocketAddr {
    address.set_port(port);
    address
}
