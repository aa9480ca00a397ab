//! Mach ports between this task and a forked server. csrc/macos/ports.c makes the calls.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::bench::runner::os::Mapping;
use crate::bench::runner::os::child::Child;

unsafe extern "C" {
    fn asmgate_port_open(port: &mut u32) -> i32;
    fn asmgate_port_close(port: u32, receives: i32) -> i32;
    fn asmgate_port_bequeath(port: u32) -> i32;
    fn asmgate_port_serve(members: u32, service: *mut u32) -> i32;
    fn asmgate_port_accept(port: u32, milliseconds: u32, server: &mut u32) -> i32;
}

/// This task's rights to a port, which several owners can share.
#[derive(Clone)]
pub(in crate::bench::runner) struct Port(Arc<Rights>);

struct Rights {
    name: u32,
    receives: bool,
}

impl Port {
    pub fn name(&self) -> u32 {
        self.0.name
    }
}

impl Drop for Rights {
    fn drop(&mut self) {
        // SAFETY: the rights are this value's own.
        unsafe { asmgate_port_close(self.name, self.receives.into()) };
    }
}

/// A server in another task, and the client's ports for requests and for replies.
pub(in crate::bench::runner) struct Connection {
    pub peer: Child,
    pub server: Port,
    pub reply: Port,
}

/// Runs `serve` in a child, with the name to receive on at `service`: that of a set of `members`
/// ports, or else of a lone port.
///
/// # Safety
/// As for [`Child::spawn`].
pub(in crate::bench::runner) unsafe fn connect(
    members: Option<u32>,
    service: &Mapping,
    patience: Duration,
    serve: impl FnOnce(),
) -> io::Result<Connection> {
    let service = service.span(size_of::<u32>()).cast();
    let (mut reply, mut server) = (0, 0);
    // SAFETY: each pointer has room for a name. The child only traps, and the caller vouches for
    // `serve`.
    unsafe {
        succeeded("make a port", asmgate_port_open(&mut reply))?;
        let reply = Port(Arc::new(Rights { name: reply, receives: true }));
        succeeded("leave a port for the server", asmgate_port_bequeath(reply.name()))?;
        let peer = Child::spawn(None, || {
            if asmgate_port_serve(members.unwrap_or(0), service) == 0 {
                serve();
            }
            // A server ends only when a call fails.
            1
        });
        succeeded("take the port back", asmgate_port_bequeath(0))?;
        let (peer, patience) = (peer?, patience.as_millis() as u32);
        succeeded(
            "hear from the server",
            asmgate_port_accept(reply.name(), patience, &mut server),
        )?;
        Ok(Connection {
            peer,
            server: Port(Arc::new(Rights { name: server, receives: false })),
            reply,
        })
    }
}

fn succeeded(step: &str, code: i32) -> io::Result<()> {
    let failed = || io::Error::other(format!("cannot {step} (Mach's error {code:#x})"));
    (code == 0).then_some(()).ok_or_else(failed)
}
