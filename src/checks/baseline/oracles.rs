//! What is known by name to tell of the processor: `getauxval`, and other files' caches.

use rustc_hash::FxHashMap;

use crate::image::Image;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Oracle {
    /// A function whose argument is a key of the auxiliary vector.
    AuxiliaryValue,
    /// The same, but it writes the value through its second argument.
    AuxiliaryInfo,
    /// `__cpu_model`.
    CompilerCache,
    /// A function that returns a pointer to a description of the processor.
    Description,
    /// `sysctlbyname`, which writes the value that its first argument names.
    SystemControl,
    /// The dynamic loader's variables, of which some describe the processor.
    Loader,
    /// A function or a variable whose answer cannot be read.
    Unread,
}

/// By address.
pub(super) fn oracles(image: &Image<'_>) -> FxHashMap<u64, Oracle> {
    let imports = image.imports().filter_map(|(name, address)| Some((address, of_import(&name)?)));
    let own = image.symbols_mentioning("getauxval").into_iter();
    let own = own.filter(|(name, _)| name.trim_start_matches('_') == "getauxval");
    imports.chain(own.map(|(_, address)| (address, Oracle::AuxiliaryValue))).collect()
}

/// The function that gives the address of a library's thread-local variable.
pub(super) fn thread_lookup(image: &Image<'_>) -> Option<u64> {
    image.imports().find(|(name, _)| name == "__tls_get_addr").map(|it| it.1)
}

/// Whether the import at `address` reads a number from text.
pub(super) fn parses_number(image: &Image<'_>, address: u64) -> bool {
    image.symbol_containing(address).is_some_and(|(name, _)| {
        let name = name.trim_start_matches("__isoc23_");
        ["strtol", "strtoul", "strtoll", "strtoull", "atoi", "atol"].contains(&name)
    })
}

/// Whether the text at `address` is the path of a file in which Linux describes the processor.
pub(super) fn is_kernels_report(image: &Image<'_>, address: u64) -> bool {
    let text = image.read_only_at(address).unwrap_or_default();
    text.starts_with(b"/proc/self/auxv\0") || text.starts_with(b"/proc/cpuinfo\0")
}

pub(super) fn of_import(name: &str) -> Option<Oracle> {
    const WHOLE: [&str; 17] = [
        "std_detect",
        "ia32cap",
        "armcap",
        "aarch64_have_",
        "hwcap",
        "hw_features",
        "hwf_config",
        "sdl_has",
        "supportedtargets",
        "x86_64_features",
        "processorfeature",
        "get_x86_features",
        "cpuinfo_isa",
        "checkhardwaresupport",
        "getx86info",
        "getaarch64info",
        "orc_target_get_default_flags",
    ];
    const AFTER_CPU: [&str; 9] =
        ["feature", "flag", "support", "has", "cap", "cpuid", "detect", "cpu_model", "cpu_info"];
    let lower = name.to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| lower.contains(part));
    Some(match name.trim_start_matches('_') {
        "getauxval" => Oracle::AuxiliaryValue,
        "elf_aux_info" => Oracle::AuxiliaryInfo,
        "cpu_model" => Oracle::CompilerCache,
        "x86_get_cpu_features"
        | "dl_x86_get_cpu_features"
        | "get_cpu_features"
        | "x86_get_cpuid_feature_leaf" => Oracle::Description,
        // Highway keeps the targets that the processor supports there.
        _ if lower.contains("getchosentarget") => Oracle::Description,
        "sysctlbyname" => Oracle::SystemControl,
        "rtld_global_ro" => Oracle::Loader,
        _ if has(&WHOLE) || lower.contains("cpu") && has(&AFTER_CPU) => Oracle::Unread,
        _ => return None,
    })
}
