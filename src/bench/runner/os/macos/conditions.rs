//! What macOS tells of the machine.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{mem, ptr};

use super::cpus::SCHEDULING;
use crate::bench::record::Machine;
use crate::bench::runner::os::page_size;

/// For a run with its temporary files in `scratch`.
pub(in crate::bench::runner) fn machine(_: Option<usize>, scratch: &Path) -> Machine {
    let release = text("kern.osproductversion");
    Machine {
        cpu: text("machdep.cpu.brand_string"),
        core_kinds: core_kinds(),
        scheduling: Some(SCHEDULING.to_owned()),
        virtualization: virtualization().map(str::to_owned),
        clock_source: Some("mach_continuous_time".to_owned()),
        timer_hz: number("hw.tbfrequency"),
        page_bytes: Some(page_size() as u64),
        load_average: load_average(),
        kernel: text("kern.osrelease").map(|version| format!("Darwin {version}")),
        file_system: file_system(scratch),
        libc: release.map(|release| format!("libSystem of macOS {release}")),
        ..Machine::default()
    }
}

fn setting(name: &str) -> Option<Vec<u8>> {
    let (name, mut value) = (CString::new(name).ok()?, vec![0u8; 256]);
    let mut length = value.len();
    // SAFETY: the name is a C string, and the value has the room given.
    let result = unsafe {
        libc::sysctlbyname(
            name.as_ptr(),
            value.as_mut_ptr().cast(),
            &mut length,
            ptr::null_mut(),
            0,
        )
    };
    value.truncate(length);
    (result == 0).then_some(value)
}

fn text(name: &str) -> Option<String> {
    c_text(&setting(name)?)
}

fn c_text(bytes: &[u8]) -> Option<String> {
    Some(CStr::from_bytes_until_nul(bytes).ok()?.to_string_lossy().into_owned())
}

/// Of either width.
fn number(name: &str) -> Option<u64> {
    let mut bytes = setting(name).filter(|bytes| matches!(bytes.len(), 4 | 8))?;
    bytes.resize(8, 0);
    bytes.try_into().ok().map(u64::from_le_bytes)
}

/// Performance and efficiency cores, from macOS 12 on.
fn core_kinds() -> BTreeMap<String, u32> {
    let kind = |level| {
        let cores = number(&format!("hw.perflevel{level}.logicalcpu"))?;
        Some((text(&format!("hw.perflevel{level}.name"))?.to_lowercase(), cores as u32))
    };
    (0..number("hw.nperflevels").unwrap_or(0)).filter_map(kind).collect()
}

fn virtualization() -> Option<&'static str> {
    if number("sysctl.proc_translated") == Some(1) {
        return Some("Rosetta");
    }
    number("kern.hv_vmm_present").map(|present| if present == 0 { "none" } else { "a hypervisor" })
}

fn load_average() -> Option<[f64; 3]> {
    let mut loads = [0.0; 3];
    // SAFETY: there is room for three.
    (unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) } == 3).then_some(loads)
}

fn file_system(folder: &Path) -> Option<String> {
    let path = CString::new(folder.as_os_str().as_bytes()).ok()?;
    // SAFETY: zeroes are a valid `statfs`, and the path is a C string.
    let status = unsafe {
        let mut status: libc::statfs = mem::zeroed();
        (libc::statfs(path.as_ptr(), &mut status) == 0).then_some(status)
    };
    c_text(&status?.f_fstypename.map(|letter| letter as u8))
}
