//! What a run asks of its own processes.

/// In a new child: has it killed when the thread that forked it ends. Returns whether it will.
pub(in crate::bench::runner) fn die_with(parent: libc::pid_t) -> bool {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) == 0
            // The parent may have died before the tie was made.
            && libc::syscall(libc::SYS_getppid) == i64::from(parent)
    }
}

/// Linux's usual limit on descriptors is enough for every row.
pub(in crate::bench::runner) fn make_room() {}
