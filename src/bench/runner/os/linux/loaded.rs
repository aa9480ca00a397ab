//! This program, as Linux loaded it.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

use crate::bench::runner::gate::layout::{Layout, Segment};

/// Where its file should be, and where else it may be.
///
/// `/proc/self/exe` leads to the right one even after it is deleted or replaced. Where that is
/// missing, or leads to the dynamic loader or an emulator, the path given to `exec` serves.
pub(in crate::bench::runner) fn paths() -> (PathBuf, Option<PathBuf>) {
    ("/proc/self/exe".into(), exec_path())
}

pub(in crate::bench::runner) fn layout() -> Layout {
    let mut layout = Layout::default();
    // SAFETY: `note_segments` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(note_segments), (&raw mut layout).cast()) };
    layout
}

/// Stops after the first object, which is the program itself.
unsafe extern "C" fn note_segments(
    info: *mut libc::dl_phdr_info,
    _: usize,
    out: *mut c_void,
) -> i32 {
    const CODE: u32 = libc::PF_R | libc::PF_X;
    // SAFETY: the loader's headers describe readable segments that stay mapped until exit.
    unsafe {
        let (info, layout) = (&*info, &mut *out.cast::<Layout>());
        layout.bias = info.dlpi_addr;
        for header in slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) {
            if header.p_type == libc::PT_LOAD && header.p_flags & CODE == CODE {
                let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as *const u8;
                layout.segments.push(Segment {
                    address: header.p_vaddr,
                    file_offset: header.p_offset as usize,
                    memory: slice::from_raw_parts(start, header.p_filesz as usize),
                });
            }
        }
    }
    1
}

fn exec_path() -> Option<PathBuf> {
    // SAFETY: the entry is null or a C string that lasts as long as the process.
    let path = unsafe {
        CStr::from_ptr((libc::getauxval(libc::AT_EXECFN) as *const libc::c_char).as_ref()?)
    };
    Some(OsStr::from_bytes(path.to_bytes()).into())
}
