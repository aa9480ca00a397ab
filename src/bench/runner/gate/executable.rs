//! A program's file, and the code of it that is mapped.

use std::path::Path;
use std::{env, fs};

use super::layout::{Layout, Segment};
use crate::base::error::{Error, Result};
use crate::bench::runner::os::loaded;
use crate::image::Input;

pub(super) struct Executable {
    layout: Layout,
    is_all_mapped: bool,
}

impl Executable {
    /// This program. Any file will do that holds the mapped code, since that is checked.
    pub fn open() -> Result<(Executable, Input)> {
        let mut executable = Executable { layout: loaded::layout(), is_all_mapped: false };
        let (path, other_path) = loaded::paths();
        let mut file = fs::read(&path);
        executable.is_all_mapped = file.as_ref().is_ok_and(|file| executable.matches(file));
        if !executable.is_all_mapped
            && let Some(other) = other_path.and_then(|path| fs::read(path).ok())
            && executable.matches(&other)
        {
            (file, executable.is_all_mapped) = (Ok(other), true);
        }
        let file = file.map_err(|cause| {
            Error::io("read", &path, &cause)
                .help("`bench` times only code that it has read and proved")
        })?;
        let name = env::current_exe().unwrap_or(path);
        Ok((executable, Input::from_bytes(&name.to_string_lossy(), file)))
    }

    /// A program for macOS that is not running. Its code lies in its file as it would in memory, so
    /// a copy of the file stands for that, at whatever slide the copy's address gives.
    pub fn at_rest(path: &Path) -> Result<(Executable, Input)> {
        // This refuses a FIFO or a folder, and explains a file that holds no code.
        let input = Input::open(path)?;
        let file: &[u8] = fs::read(path).map_err(|cause| Error::io("read", path, &cause))?.leak();
        let layout = Layout::of_mach_o(|length| file.get(..length));
        let layout = layout.ok_or_else(|| {
            Error::new(format!(
                "{} is no executable for one kind of Mac",
                crate::base::text::path(path)
            ))
        })?;
        let mut executable = Executable { layout, is_all_mapped: false };
        executable.is_all_mapped = executable.matches(file);
        Ok((executable, input))
    }

    fn matches(&self, file: &[u8]) -> bool {
        let is_in_file = |segment: &Segment| {
            file.get(segment.file_offset..).is_some_and(|rest| rest.starts_with(segment.memory))
        };
        !self.layout.segments.is_empty() && self.layout.segments.iter().all(is_in_file)
    }

    /// Whether every byte of mapped code is as the file has it.
    pub fn is_all_mapped(&self) -> bool {
        self.is_all_mapped
    }

    /// Whether `code` is mapped at this address of the file.
    pub fn is_mapped(&self, address: u64, code: &[u8]) -> bool {
        self.layout.segments.iter().any(|segment| {
            let offset = address.checked_sub(segment.address);
            let rest = offset.and_then(|offset| segment.memory.get(offset as usize..));
            rest.is_some_and(|rest| rest.starts_with(code))
        })
    }

    pub fn file_address(&self, pointer: usize) -> u64 {
        (pointer as u64).wrapping_sub(self.layout.bias)
    }

    /// Where the loader put this address of the file.
    pub fn pointer(&self, address: u64) -> usize {
        address.wrapping_add(self.layout.bias) as usize
    }
}
