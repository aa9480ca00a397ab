//! The transports that carry a word there and back. None has a name in the file system, and the
//! network ones stay on loopback.

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};

use crate::bench::runner::call::{Call, call};
use crate::bench::runner::gate::Verified;
use crate::bench::runner::os::{Fd, Mapping};

const ANY_LOOPBACK_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

/// One end's descriptors.
pub(in crate::bench::runner) struct Channel {
    pub input: Fd,
    pub output: Fd,
}

/// The client's end and the server's.
pub(in crate::bench::runner) type Pair = io::Result<(Channel, Channel)>;

impl Channel {
    pub fn over(socket: Fd) -> Channel {
        Channel { input: socket.clone(), output: socket }
    }

    pub fn pipe_to_itself() -> io::Result<Channel> {
        Fd::pipe().map(|(input, output)| Channel { input, output })
    }

    pub fn pipes() -> Pair {
        let ((requests, ask), (replies, answer)) = (Fd::pipe()?, Fd::pipe()?);
        Ok((Channel { input: replies, output: ask }, Channel { input: requests, output: answer }))
    }

    pub fn unix(kind: i32) -> Pair {
        Fd::socket_pair(kind).map(|(client, server)| (Channel::over(client), Channel::over(server)))
    }

    pub fn udp() -> Pair {
        let client = UdpSocket::bind(ANY_LOOPBACK_PORT)?;
        let server = UdpSocket::bind(ANY_LOOPBACK_PORT)?;
        client.connect(server.local_addr()?)?;
        server.connect(client.local_addr()?)?;
        Ok((Channel::over(Fd::new(client)), Channel::over(Fd::new(server))))
    }

    pub fn tcp() -> Pair {
        let listener = TcpListener::bind(ANY_LOOPBACK_PORT)?;
        let client = TcpStream::connect(listener.local_addr()?)?;
        let (server, caller) = listener.accept()?;
        if caller != client.local_addr()? {
            return Err(io::Error::other("another program connected to its port"));
        }
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        Ok((Channel::over(Fd::new(client)), Channel::over(Fd::new(server))))
    }

    /// One of the loops that pass a word, on this end.
    pub fn call(&self, verified: Verified) -> io::Result<Call> {
        let word = Mapping::holding(&[0u32])?;
        let readable = Mapping::holding(&descriptor_set(std::slice::from_ref(&self.input)))?;
        // SAFETY: each takes two descriptors and a word. One also takes the set, to select on.
        Ok(unsafe { call!(verified, self.input, self.output, word, readable) })
    }
}

/// An `fd_set` that is just long enough for its members.
pub(super) fn descriptor_set(members: &[Fd]) -> Vec<u64> {
    let numbers = || members.iter().map(|fd| fd.raw() as usize);
    let mut set = vec![0; numbers().max().unwrap_or(0) / 64 + 1];
    numbers().for_each(|number| set[number / 64] |= 1 << (number % 64));
    set
}
