//! How code asks what its processor can do, and what each bit of the answers stands for.

use crate::base::arch::Arch;

/// An instruction whose effects leave out what a test of the processor depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    /// `cpuid`: the four registers that it writes, in order, answer its two inputs.
    Identify,
    /// `xgetbv`: the first register that it writes is [`FeatureWord::SavedState`].
    SavedState,
    /// `rdssp`: it leaves its register alone unless the processor has this extension.
    OnlyWith(&'static str),
    /// `mrs` of a register that lists extensions in fields.
    FeatureRegister,
    /// `mrs` of the register that names the model.
    Model,
    /// `bt`: the carry is set if the last input of its flags is not zero.
    BitTest,
}

impl Probe {
    /// Whether it asks the processor, and does not only help to test an answer.
    pub fn asks(self) -> bool {
        self != Probe::BitTest
    }
}

/// A word in which each bit says that an extension is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FeatureWord {
    /// The registers count from `eax` to `edx`.
    Cpuid {
        leaf: u32,
        subleaf: u32,
        register: u8,
    },
    /// `XCR0`.
    SavedState,
    Hwcap,
    Hwcap2,
    /// The first word of features in libgcc's and compiler-rt's `__cpu_model`.
    CompilerCache,
}

impl FeatureWord {
    /// What `getauxval` gives for `key`.
    pub fn of_auxiliary_value(key: u64) -> Option<FeatureWord> {
        match key {
            16 => Some(FeatureWord::Hwcap),
            26 => Some(FeatureWord::Hwcap2),
            _ => None,
        }
    }

    /// Whether the answers for this leaf of `cpuid` depend on the subleaf.
    pub fn has_subleaves(leaf: u32) -> bool {
        matches!(leaf, 7 | 0xd)
    }

    /// Whether any of its bits is known to stand for an extension.
    pub fn lists_features(self, arch: Arch) -> bool {
        !self.bits(arch).is_empty()
    }

    /// The bits that are clear on a processor with only the extensions that it `may_have`.
    pub fn clear_unless(self, arch: Arch, may_have: &dyn Fn(&str) -> bool) -> u64 {
        let entries = self.bits(arch).split_ascii_whitespace().filter_map(|it| it.split_once(':'));
        let clear = entries.filter(|(_, present)| !may_have(present));
        clear.filter_map(|(bit, _)| bit.parse::<u32>().ok()).fold(0, |mask, bit| mask | 1 << bit)
    }

    /// From `cpuid.h`, Linux's `asm/hwcap.h` and libgcc's `processor_features`.
    fn bits(self, arch: Arch) -> &'static str {
        use FeatureWord::*;
        match (arch, self) {
            (Arch::X86_64, Cpuid { leaf, subleaf, register }) => cpuid(leaf, subleaf, register),
            (Arch::X86_64, SavedState) => {
                "2:avx 5:avx512f 6:avx512f 7:avx512f 9:pku 17:amx-tile 18:amx-tile"
            }
            (Arch::X86_64, Hwcap2) => "1:fsgsbase",
            (Arch::X86_64, CompilerCache) => {
                "2:popcnt 5:sse3 6:ssse3 7:sse4.1 8:sse4.2 9:avx 10:avx2 11:sse4a 12:fma4 13:xop \
                 14:fma 15:avx512f 16:bmi 17:bmi2 18:aes 19:pclmul 20:avx512vl 21:avx512bw \
                 22:avx512dq 23:avx512cd 24:avx512er 25:avx512pf 26:avx512vbmi 27:avx512ifma \
                 28:avx5124vnniw 29:avx5124fmaps 30:avx512vpopcntdq 31:avx512vbmi2"
            }
            (Arch::Aarch64, Hwcap) => {
                "3:aes 4:aes 5:sha2 6:sha2 7:crc 8:lse 9:fp16 10:fp16 12:rdma 13:jscvt 14:fcma \
                 15:rcpc 17:sha3 18:sm4 19:sm4 20:dotprod 21:sha3 22:sve 23:fp16fml 26:rcpc2 \
                 27:flagm 28:ssbs 29:sb 30:pauth 31:pauth"
            }
            (Arch::Aarch64, Hwcap2) => {
                "1:sve2 2:sve2-aes 3:sve2-aes 4:sve2-bitperm 5:sve2-sha3 6:sve2-sm4 7:flagm2 \
                 8:frintts 9:i8mm 9:sve 10:f32mm 11:f64mm 12:bf16 12:sve 13:i8mm 14:bf16 16:rng \
                 18:memtag 22:memtag 23:sme 24:sme-i16i64 25:sme-f64f64 31:wfxt 34:cssc 37:sme2 \
                 43:mops 44:hbc"
            }
            _ => "",
        }
    }
}

fn cpuid(leaf: u32, subleaf: u32, register: u8) -> &'static str {
    const EAX: u8 = 0;
    const EBX: u8 = 1;
    const ECX: u8 = 2;
    const EDX: u8 = 3;
    match (leaf, subleaf, register) {
        (1, _, ECX) => {
            "0:sse3 1:pclmul 3:mwait 9:ssse3 12:fma 13:cx16 19:sse4.1 20:sse4.2 22:movbe \
             23:popcnt 25:aes 26:xsave 27:xsave 28:avx 29:f16c 30:rdrnd"
        }
        (7, 0, EBX) => {
            "0:fsgsbase 3:bmi 4:hle 5:avx2 8:bmi2 11:rtm 16:avx512f 17:avx512dq 18:rdseed 19:adx \
             21:avx512ifma 23:clflushopt 24:clwb 26:avx512pf 27:avx512er 28:avx512cd 29:sha \
             30:avx512bw 31:avx512vl"
        }
        (7, 0, ECX) => {
            "0:prefetchwt1 1:avx512vbmi 3:pku 4:pku 5:waitpkg 6:avx512vbmi2 7:shstk 8:gfni \
             9:vaes 10:vpclmulqdq 11:avx512vnni 12:avx512bitalg 14:avx512vpopcntdq 22:rdpid \
             23:kl 27:movdiri 28:movdir64b 29:enqcmd"
        }
        (7, 0, EDX) => {
            "2:avx5124vnniw 3:avx5124fmaps 5:uintr 8:avx512vp2intersect 14:serialize \
             16:tsxldtrk 22:amx-bf16 23:avx512fp16 24:amx-tile 25:amx-int8"
        }
        (7, 1, EAX) => {
            "0:sha512 1:sm3 2:sm4 3:raoint 4:avxvnni 5:avx512bf16 7:cmpccxadd 21:amx-fp16 \
             23:avxifma"
        }
        (7, 1, EDX) => "4:avxvnniint8 5:avxneconvert",
        (0xd, 1, EAX) => "0:xsaveopt 1:xsavec 3:xsaves",
        (0x8000_0001, _, ECX) => "0:sahf 5:abm 6:sse4a 11:xop 15:lwp 16:fma4 21:tbm 29:mwaitx",
        (0x8000_0001, _, EDX) => "27:rdtscp 30:3dnowa 31:3dnow",
        (0x8000_0008, _, EBX) => "0:clzero 4:rdpru",
        (0xc000_0001, _, EDX) => {
            "2:padlock 3:padlock 6:padlock 7:padlock 8:padlock 9:padlock 10:padlock 11:padlock \
             12:padlock 13:padlock"
        }
        _ => "",
    }
}
