//! What Linux tells of the machine.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{field, read_setting};
use crate::bench::record::Machine;

const CPUS: &str = "/sys/devices/system/cpu";
const CGROUPS: &str = "/sys/fs/cgroup";

/// The kernel parameters that bear on timing, up to any dot. Others can hold secrets.
const TIMING_PARAMETERS: &str = "mitigations pti nopti kpti spectre_v2 spectre_v2_user spectre_bhi \
    nospectre_v1 nospectre_v2 nospectre_bhb spec_store_bypass_disable nospec_store_bypass_disable ssbd \
    spec_rstack_overflow retbleed l1tf l1d_flush mds tsx tsx_async_abort mmio_stale_data srbds \
    gather_data_sampling reg_file_data_sampling indirect_target_selection tsa vmscape nosmt nosmp \
    maxcpus nr_cpus isolcpus nohz nohz_full rcu_nocbs rcu_nocb_poll irqaffinity threadirqs preempt \
    skew_tick clocksource tsc notsc highres idle cpuidle intel_idle processor cpufreq intel_pstate \
    amd_pstate transparent_hugepage hugepages hugepagesz default_hugepagesz numa_balancing \
    init_on_alloc init_on_free page_poison slub_debug debug_pagealloc randomize_kstack_offset \
    hardened_usercopy nopcid noinvpcid nosmap nosmep nofsgsbase clearcpuid vdso vsyscall iommu \
    intel_iommu amd_iommu audit selinux apparmor nmi_watchdog nowatchdog nosoftlockup psi";

/// What follows `--` is for the first process.
fn timing_parameters(line: &str) -> String {
    let bears_on_timing = |word: &&str| {
        let name = word.split(['=', '.']).next().unwrap_or_default().replace('-', "_");
        TIMING_PARAMETERS.split(' ').any(|known| known == name)
    };
    let mut is_quoted = false;
    let words = line.split(|it: char| {
        is_quoted ^= it == '"';
        it == ' ' && !is_quoted
    });
    Vec::from_iter(words.take_while(|&word| word != "--").filter(bears_on_timing)).join(" ")
}

/// The least quota, in CPUs, of the control groups in `membership` and of those above them.
fn cpu_quota(root: &Path, membership: &str) -> Option<f64> {
    let groups = membership.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let has_cpu = controllers.is_empty() || controllers.split(',').any(|it| it == "cpu");
        has_cpu.then(|| (root.join(controllers), Path::new(path.trim_start_matches('/'))))
    });
    let quota = |folder: &Path| {
        let setting = |name: &str| read_setting(folder.join(name));
        let first_version =
            || Some(setting("cpu.cfs_quota_us")? + " " + &setting("cpu.cfs_period_us")?);
        let both = setting("cpu.max").or_else(first_version)?;
        let (quota, period) = both.split_once(' ')?;
        Some(quota.parse::<u64>().ok()? as f64 / period.parse::<f64>().ok()?)
    };
    let folders = groups.flat_map(|(mount, path)| path.ancestors().map(move |it| mount.join(it)));
    folders.filter_map(|folder| quota(&folder)).min_by(f64::total_cmp)
}

/// For a run on `cpu`, with its temporary files in `scratch`.
pub(in crate::bench::runner) fn machine(cpu: Option<usize>, scratch: &Path) -> Machine {
    let mounts = read_setting("/proc/self/mounts");
    let scratch = scratch.canonicalize().ok();
    Machine {
        cpu: read_setting("/proc/cpuinfo").and_then(|text| cpu_name(&text, cpu?)),
        virtualization: virtualization(),
        governor: cpu
            .and_then(|cpu| read_setting(format!("{CPUS}/cpu{cpu}/cpufreq/scaling_governor"))),
        clock_source: read_setting(
            "/sys/devices/system/clocksource/clocksource0/current_clocksource",
        ),
        load_average: load_average(),
        kernel: read_setting("/proc/sys/kernel/osrelease"),
        cmdline: read_setting("/proc/cmdline").map(|line| timing_parameters(&line)),
        cpu_quota: read_setting("/proc/self/cgroup")
            .and_then(|it| cpu_quota(Path::new(CGROUPS), &it)),
        vulnerabilities: vulnerabilities(),
        file_system: mounts.zip(scratch).and_then(|(mounts, folder)| file_system(&mounts, &folder)),
        libc: libc_version(),
        ..Machine::default()
    }
}

/// Arm kernels give numbers for the maker and the part, and no name.
fn cpu_name(cpuinfo: &str, cpu: usize) -> Option<String> {
    let mut blocks = cpuinfo.split("\n\n");
    let own = blocks.find(|block| field(block, "processor") == Some(&cpu.to_string()))?;
    field(own, "model name").map(str::to_owned).or_else(|| {
        let (maker, part) = (field(own, "CPU implementer")?, field(own, "CPU part")?);
        Some(format!("implementer {maker}, part {part}"))
    })
}

#[cfg(target_arch = "x86_64")]
fn virtualization() -> Option<String> {
    const HAS_HYPERVISOR: u32 = 1 << 31;
    const HYPERVISOR_LEAF: u32 = 0x4000_0000;
    // SAFETY: every x86_64 has the instruction, which older compilers do not take for granted.
    #[allow(unused_unsafe)]
    let cpuid = |leaf| unsafe { std::arch::x86_64::__cpuid(leaf) };
    if cpuid(1).ecx & HAS_HYPERVISOR == 0 {
        return Some("none".to_owned());
    }
    let leaf = cpuid(HYPERVISOR_LEAF);
    let name = [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).concat();
    Some(String::from_utf8_lossy(&name).trim_end_matches('\0').replace("KVMKVMKVM", "KVM"))
}

/// User code cannot ask the CPU, so this is the best that the firmware says.
#[cfg(not(target_arch = "x86_64"))]
fn virtualization() -> Option<String> {
    read_setting("/sys/hypervisor/type").or_else(|| {
        let product = read_setting("/sys/class/dmi/id/product_name")?;
        Some(format!("unknown; the firmware says {product}"))
    })
}

fn load_average() -> Option<[f64; 3]> {
    let text = read_setting("/proc/loadavg")?;
    let mut loads = text.split(' ').map(|load| load.parse().ok());
    Some([loads.next()??, loads.next()??, loads.next()??])
}

fn vulnerabilities() -> BTreeMap<String, String> {
    let files = fs::read_dir(format!("{CPUS}/vulnerabilities")).into_iter().flatten().flatten();
    let state = |file: fs::DirEntry| {
        Some((file.file_name().to_string_lossy().into_owned(), read_setting(file.path())?))
    };
    files.filter_map(state).collect()
}

/// The type of the last and deepest mount that holds `folder`.
fn file_system(mounts: &str, folder: &Path) -> Option<String> {
    let holders = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(1);
        let point = words.next()?.replace("\\040", " ");
        folder.starts_with(&point).then_some((point.len(), words.next()?))
    });
    holders.max_by_key(|(depth, _)| *depth).map(|(_, kind)| kind.to_owned())
}

#[cfg(target_env = "gnu")]
fn libc_version() -> Option<String> {
    // SAFETY: it returns a static C string.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    Some(format!("glibc {}", version.to_string_lossy()))
}

#[cfg(not(target_env = "gnu"))]
fn libc_version() -> Option<String> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parameters_that_bear_on_timing_are_kept() {
        let line =
            r#"root=/dev/a token="a nosmt b" nosmt intel_idle.max_cstate=1 ds=x -- pti=secret"#;
        assert_eq!(timing_parameters(line), "nosmt intel_idle.max_cstate=1");
    }

    #[test]
    fn the_least_quota_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("a/b/cpu.max", "max 100000"),
            ("a/cpu.max", "50000 100000"),
            ("cpu,cpuacct/c/cpu.cfs_quota_us", "-1"),
            ("cpu,cpuacct/c/cpu.cfs_period_us", "1000"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "2000"),
            ("cpu,cpuacct/cpu.cfs_period_us", "1000"),
        ] {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), text).unwrap();
        }
        let quotas = ["0::/a/b", "3:cpu,cpuacct:/c\n2:memory:/a", "0::/"]
            .map(|it| cpu_quota(root.path(), it));
        assert_eq!(quotas, [Some(0.5), Some(2.0), None]);
    }

    #[test]
    fn the_pinned_cpu_is_the_one_named() {
        let cpuinfo = "processor\t: 0\nmodel name\t: Small\n\n\
                       processor\t: 1\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n";
        assert_eq!(cpu_name(cpuinfo, 0).unwrap(), "Small");
        assert_eq!(cpu_name(cpuinfo, 1).unwrap(), "implementer 0x41, part 0xd0c");
    }

    #[test]
    fn the_file_system_is_that_of_the_nearest_mount() {
        let mounts = "a / ext4 rw\nb /tmp xfs rw\nc /tmp tmpfs rw\nd /my\\040disk btrfs rw";
        for (folder, kind) in [("/tmp/x", "tmpfs"), ("/tmpx", "ext4"), ("/my disk", "btrfs")] {
            assert_eq!(file_system(mounts, Path::new(folder)).unwrap(), kind);
        }
    }
}
