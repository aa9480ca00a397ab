//! This program's own file, and the code of it that is mapped.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, slice};

use crate::base::error::{Error, Result};
use crate::image::Input;

const SELF: &str = "/proc/self/exe";

pub(super) struct Executable {
    /// What the loader added to the file's addresses.
    bias: u64,
    segments: Vec<Segment>,
    is_all_mapped: bool,
}

/// A segment of code, as the loader mapped it.
struct Segment {
    address: u64,
    file_offset: usize,
    memory: &'static [u8],
}

impl Executable {
    /// Any file will do that holds the mapped code, since that is checked and not assumed.
    ///
    /// `/proc/self/exe` leads to the right one even after it is deleted or replaced. Where that is
    /// missing, or leads to the dynamic loader or an emulator, the path given to `exec` serves.
    pub fn open() -> Result<(Executable, Input)> {
        let mut executable = Executable::as_loaded();
        let mut file = fs::read(SELF);
        executable.is_all_mapped = file.as_ref().is_ok_and(|file| executable.matches(file));
        if !executable.is_all_mapped
            && let Some(other) = exec_path().and_then(|path| fs::read(path).ok())
            && executable.matches(&other)
        {
            (file, executable.is_all_mapped) = (Ok(other), true);
        }
        let file = file.map_err(|cause| {
            Error::io("read", Path::new(SELF), &cause)
                .help("`bench` times only code that it has read and proved")
        })?;
        let name = env::current_exe().unwrap_or_else(|_| SELF.into());
        Ok((executable, Input::from_bytes(&name.to_string_lossy(), file)))
    }

    fn as_loaded() -> Executable {
        let mut executable = Executable { bias: 0, segments: Vec::new(), is_all_mapped: false };
        // SAFETY: `note_segments` takes the pointer for what it is.
        unsafe { libc::dl_iterate_phdr(Some(note_segments), (&raw mut executable).cast()) };
        executable
    }

    fn matches(&self, file: &[u8]) -> bool {
        let is_in_file = |segment: &Segment| {
            file.get(segment.file_offset..).is_some_and(|rest| rest.starts_with(segment.memory))
        };
        !self.segments.is_empty() && self.segments.iter().all(is_in_file)
    }

    /// Whether every byte of mapped code is as the file has it.
    pub fn is_all_mapped(&self) -> bool {
        self.is_all_mapped
    }

    /// Whether `code` is mapped at this address of the file.
    pub fn is_mapped(&self, address: u64, code: &[u8]) -> bool {
        self.segments.iter().any(|segment| {
            let offset = address.checked_sub(segment.address);
            let rest = offset.and_then(|offset| segment.memory.get(offset as usize..));
            rest.is_some_and(|rest| rest.starts_with(code))
        })
    }

    pub fn file_address(&self, pointer: usize) -> u64 {
        (pointer as u64).wrapping_sub(self.bias)
    }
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
        let (info, executable) = (&*info, &mut *out.cast::<Executable>());
        executable.bias = info.dlpi_addr;
        for header in slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) {
            if header.p_type == libc::PT_LOAD && header.p_flags & CODE == CODE {
                let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as *const u8;
                executable.segments.push(Segment {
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
