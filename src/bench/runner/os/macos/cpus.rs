//! Which CPUs the run uses. macOS pins no thread, and takes only a hint.

use std::io;

use crate::base::error::{Error, Result};
use crate::bench::record::Placement;

pub(in crate::bench::runner) const PLACEMENTS: &[Placement] = &[Placement::Unpinned];

pub(super) const SCHEDULING: &str =
    "no CPU, as macOS cannot pin; user-interactive service was asked for";

/// Settles this thread, on no CPU in particular.
pub(in crate::bench::runner) fn enter(wanted: Option<usize>) -> Result<[Option<usize>; 2]> {
    settle(wanted).map_err(|_| {
        Error::new("macOS cannot keep a thread on one CPU").help("leave out `--cpu`")
    })?;
    Ok([None; 2])
}

/// Asks for the class of service that is likeliest to get a performance core. It does not allocate.
pub(in crate::bench::runner) fn settle(cpu: Option<usize>) -> io::Result<()> {
    if cpu.is_some() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    // SAFETY: it takes no pointer.
    unsafe {
        libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_USER_INTERACTIVE, 0)
    };
    Ok(())
}

/// No row names its CPUs here.
pub(in crate::bench::runner) fn share_a_core(_: usize, _: usize) -> bool {
    false
}
