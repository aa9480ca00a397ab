//! Tells from its first bytes what a file is, so that a refusal can say so.

use object::{elf, macho};

use super::error::{Problem, file_part};
use crate::base::arch::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Identity {
    Elf(Arch),
    MachO(Arch),
    Archive,
    Universal32,
    Universal64,
}

const FOREIGN_MAGIC: &[(&[u8], &str)] = &[
    (b"MZ", "a Windows PE file"),
    (b"\x64\x86", "a Windows COFF object for x86_64"),
    (b"\x64\xaa", "a Windows COFF object for aarch64"),
    (b"\x4c\x01", "a 32-bit Windows COFF object"),
    (b"\0\0\xff\xff", "a Windows COFF object or import library"),
    (b"Microsoft C/C++ MSF", "Windows debug information (PDB) with no code"),
    (b"\0asm", "a WebAssembly module"),
    (b"\xce\xfa\xed\xfe", "a 32-bit Mach-O file"),
    (b"\xfe\xed\xfa", "a big-endian Mach-O file"),
    (b"\xca\xfe\xba\xbe", "a Java class file"),
    (b"dyld_v1", "a dyld shared cache"),
    (b"--- !tapi", "a text stub (.tbd) of a library, with no code"),
    (b"\x1f\x8b", "gzip-compressed data"),
    (b"\xfd7zXZ", "xz-compressed data"),
    (b"\x28\xb5\x2f\xfd", "zstd-compressed data"),
    (b"PK\x03\x04", "a zip archive"),
];

/// Java classes share the magic of universal files, and have a version of 45 or more in this place.
const MAX_SLICES: u8 = 44;

pub(super) fn identify(data: &[u8]) -> Result<Identity, Problem> {
    match data {
        [] => Err(Problem::Empty),
        [0x7f, b'E', b'L', b'F', ..] => identify_elf(data),
        [0xcf, 0xfa, 0xed, 0xfe, ..] => identify_macho(data),
        [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 0..=MAX_SLICES, ..] => Ok(Identity::Universal32),
        [0xca, 0xfe, 0xba, 0xbf, 0, 0, 0, 0..=MAX_SLICES, ..] => Ok(Identity::Universal64),
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            Err(Problem::Bitcode("LLVM bitcode"))
        }
        [b'r', b'u', b's', b't', 0, 0, ..] => Err(Problem::RustMetadata),
        _ if data.starts_with(b"!<arch>\n") || is_thin_archive(data) => Ok(Identity::Archive),
        _ if b"\x7fELF".starts_with(data) => identify_elf(data),
        _ => Err(describe_foreign(data)),
    }
}

pub(super) fn is_thin_archive(data: &[u8]) -> bool {
    data.starts_with(b"!<thin>\n")
}

fn identify_elf(data: &[u8]) -> Result<Identity, Problem> {
    let header = file_part(data, 0, 20, "ELF header")?;
    let (class, encoding) = (elf::FileClass(header[4]), elf::DataEncoding(header[5]));
    let machine = [header[18], header[19]];
    let (order, machine) = match encoding {
        elf::ELFDATA2LSB => ("", u16::from_le_bytes(machine)),
        elf::ELFDATA2MSB => (" big-endian", u16::from_be_bytes(machine)),
        _ => return Err(Problem::corrupt("its ELF header has no valid byte order")),
    };
    let bits = match class {
        elf::ELFCLASS32 => 32,
        elf::ELFCLASS64 => 64,
        _ => return Err(Problem::corrupt("its ELF header has no valid class")),
    };
    match (bits, encoding, elf::Machine(machine)) {
        (64, elf::ELFDATA2LSB, elf::EM_X86_64) => Ok(Identity::Elf(Arch::X86_64)),
        (64, elf::ELFDATA2LSB, elf::EM_AARCH64) => Ok(Identity::Elf(Arch::Aarch64)),
        (.., machine) => {
            let machine = machine_name(machine);
            Err(Problem::Foreign(format!("a {bits}-bit{order} ELF file for {machine}")))
        }
    }
}

fn machine_name(machine: elf::Machine) -> String {
    let name = match machine {
        elf::EM_386 => "x86 (i386)",
        elf::EM_X86_64 => "x86_64",
        elf::EM_ARM => "Arm",
        elf::EM_AARCH64 => "aarch64",
        elf::EM_RISCV => "RISC-V",
        elf::EM_PPC | elf::EM_PPC64 => "PowerPC",
        elf::EM_MIPS => "MIPS",
        elf::EM_S390 => "s390",
        elf::EM_SPARC | elf::EM_SPARCV9 => "SPARC",
        elf::EM_LOONGARCH => "LoongArch",
        elf::EM_BPF => "BPF",
        elf::EM_AVR => "AVR",
        elf::EM_XTENSA => "Xtensa",
        elf::EM_CUDA => "CUDA",
        elf::EM_AMDGPU => "AMD GPUs",
        _ => return format!("machine number {}", machine.0),
    };
    name.to_owned()
}

fn identify_macho(data: &[u8]) -> Result<Identity, Problem> {
    let header = file_part(data, 0, 32, "Mach-O header")?;
    match macho::CpuType(u32::from_le_bytes([header[4], header[5], header[6], header[7]])) {
        macho::CPU_TYPE_X86_64 => Ok(Identity::MachO(Arch::X86_64)),
        macho::CPU_TYPE_ARM64 => Ok(Identity::MachO(Arch::Aarch64)),
        other => Err(Problem::Foreign(format!("a Mach-O file for CPU type {other:#x}"))),
    }
}

fn describe_foreign(data: &[u8]) -> Problem {
    if let Some((_, what)) = FOREIGN_MAGIC.iter().find(|(magic, _)| data.starts_with(magic)) {
        return Problem::Foreign((*what).to_owned());
    }
    let start = &data[..data.len().min(4096)];
    if start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        return Problem::Foreign("data in no known format".to_owned());
    }
    let text = String::from_utf8_lossy(start);
    if let Some(rest) = text.strip_prefix("#!") {
        let interpreter = rest.lines().next().unwrap_or("").trim();
        return Problem::Foreign(format!("a script ({interpreter:.80})"));
    }
    match linker_script_inputs(&text) {
        Some(inputs) => Problem::LinkerScript(inputs),
        None => Problem::Foreign("text, not compiled code".to_owned()),
    }
}

/// The files in `GROUP ( ... )` or `INPUT ( ... )`, which is all that `libc.so` and `libm.a` hold.
fn linker_script_inputs(text: &str) -> Option<String> {
    let list = text.lines().find_map(|line| {
        let rest = line.strip_prefix("GROUP").or_else(|| line.strip_prefix("INPUT"))?;
        rest.trim_start().strip_prefix('(')
    })?;
    let files = list.split([' ', '\t', ',', '(', ')']).filter(|w| !matches!(*w, "" | "AS_NEEDED"));
    Some(files.collect::<Vec<_>>().join(", "))
}
