//! This program, as dyld loaded it.

use std::path::PathBuf;
use std::{env, slice};

use crate::bench::runner::gate::layout::Layout;

unsafe extern "C" {
    safe fn _NSGetMachExecuteHeader() -> *const u8;
}

/// Where its file should be, and where else it may be.
pub(in crate::bench::runner) fn paths() -> (PathBuf, Option<PathBuf>) {
    (env::current_exe().unwrap_or_default(), None)
}

/// One with no code, which the gate refuses, if the header is not understood.
pub(in crate::bench::runner) fn layout() -> Layout {
    let header = _NSGetMachExecuteHeader();
    // SAFETY: only what the header describes is asked for, and that stays mapped until exit.
    Layout::of_mach_o(|length| Some(unsafe { slice::from_raw_parts(header, length) }))
        .unwrap_or_default()
}
