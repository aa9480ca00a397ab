//! Levels of an architecture, as gcc's `-march` spells them, and which extension implies which.

use std::collections::BTreeSet;

use super::is_listed;
use crate::base::arch::Arch;

/// Each level, those that it builds on, and what it adds. Older ones come first.
const X86_64: &[(&str, &str, &str)] = &[
    ("x86-64", "", ""),
    ("x86-64-v2", "x86-64", "cx16 sahf popcnt sse4.2"),
    ("x86-64-v3", "x86-64-v2", "avx2 bmi bmi2 f16c fma lzcnt movbe"),
    ("x86-64-v4", "x86-64-v3", "avx512bw avx512cd avx512dq avx512vl"),
];
const AARCH64: &[(&str, &str, &str)] = &[
    ("armv8-a", "", ""),
    ("armv8.1-a", "armv8-a", "crc lse rdma lor"),
    ("armv8.2-a", "armv8.1-a", ""),
    ("armv8.3-a", "armv8.2-a", "pauth rcpc fcma jscvt"),
    ("armv8.4-a", "armv8.3-a", "dotprod flagm rcpc2"),
    ("armv8.5-a", "armv8.4-a", "sb ssbs predres frintts flagm2"),
    ("armv8.6-a", "armv8.5-a", "bf16 i8mm"),
    ("armv8.7-a", "armv8.6-a", "wfxt"),
    ("armv8.8-a", "armv8.7-a", "mops hbc"),
    ("armv8.9-a", "armv8.8-a", "cssc"),
    ("armv9-a", "armv8.5-a", "sve2"),
    ("armv9.1-a", "armv9-a armv8.6-a", ""),
    ("armv9.2-a", "armv9.1-a armv8.7-a", ""),
    ("armv9.3-a", "armv9.2-a armv8.8-a", ""),
    ("armv9.4-a", "armv9.3-a armv8.9-a", ""),
    ("armv9.5-a", "armv9.4-a", ""),
];

/// Extensions, and what a processor that has one of them also has.
const X86_64_IMPLIES: &[(&str, &str)] = &[
    ("ssse3 sse4a", "sse3"),
    ("sse4.1", "ssse3"),
    ("sse4.2", "sse4.1 popcnt crc32"),
    ("avx", "sse4.2 xsave"),
    ("avx2 fma f16c", "avx"),
    ("fma4", "avx sse4a"),
    ("xop", "fma4"),
    ("abm", "lzcnt popcnt"),
    ("avxvnni avxifma avxvnniint8 avxneconvert", "avx2"),
    ("vaes", "avx aes"),
    ("vpclmulqdq", "avx pclmul"),
    ("avx512f", "avx2 fma f16c"),
    ("avx512bw avx512cd avx512dq avx512vl avx512er avx512pf avx512ifma avx512vnni", "avx512f"),
    ("avx512vpopcntdq avx512vp2intersect avx5124vnniw avx5124fmaps", "avx512f"),
    ("avx512vbmi avx512vbmi2 avx512bitalg avx512bf16 avx512fp16", "avx512bw"),
    ("xsaveopt xsavec xsaves", "xsave"),
    ("amx-int8 amx-bf16 amx-fp16", "amx-tile"),
    ("3dnowa", "3dnow"),
];
const AARCH64_IMPLIES: &[(&str, &str)] = &[
    ("crypto", "aes sha2"),
    ("sha3", "sha2"),
    ("fp16fml sve", "fp16"),
    ("sve", "fcma"),
    ("sve2 f32mm f64mm", "sve"),
    ("sve2-aes", "sve2 aes"),
    ("sve2-sha3", "sve2 sha3"),
    ("sve2-sm4", "sve2 sm4"),
    ("sve2-bitperm", "sve2"),
    ("sme-f64f64 sme-i16i64 sme2", "sme"),
    ("sme", "bf16 fp16"),
    ("rcpc2", "rcpc"),
    ("rcpc3", "rcpc2"),
    ("flagm2", "flagm"),
    ("lse128", "lse"),
];

/// The extensions that no table above names.
const X86_64_OTHERS: &str = "mmx sse sse2 fxsr adx sha gfni rdrnd rdseed rdpid rdtscp prfchw \
    prefetchwt1 fsgsbase clflushopt clwb clzero cldemote rtm hle pku shstk tbm lwp mwait mwaitx \
    movdiri movdir64b waitpkg serialize tsxldtrk uintr ptwrite enqcmd sha512 sm3 sm4 cmpccxadd \
    raoint kl widekl rdpru padlock";
const AARCH64_OTHERS: &str = "fp simd memtag rng ls64 tme profile";

fn levels(arch: Arch) -> &'static [(&'static str, &'static str, &'static str)] {
    match arch {
        Arch::X86_64 => X86_64,
        Arch::Aarch64 => AARCH64,
    }
}

fn implications(arch: Arch) -> &'static [(&'static str, &'static str)] {
    match arch {
        Arch::X86_64 => X86_64_IMPLIES,
        Arch::Aarch64 => AARCH64_IMPLIES,
    }
}

fn known_features(arch: Arch) -> impl Iterator<Item = &'static str> {
    let others = if arch == Arch::X86_64 { X86_64_OTHERS } else { AARCH64_OTHERS };
    let implied = implications(arch).iter().flat_map(|&(these, those)| [these, those]);
    let lists = levels(arch).iter().map(|level| level.2).chain(implied).chain([others]);
    lists.flat_map(str::split_ascii_whitespace)
}

pub(crate) fn known_feature(arch: Arch, name: &str) -> Option<&'static str> {
    known_features(arch).find(|&it| it == name)
}

/// Whether every processor that has the extension `present` has `wanted`.
pub(crate) fn implies(arch: Arch, present: &str, wanted: &str) -> bool {
    let rules = implications(arch).iter().filter(|(these, _)| is_listed(these, present));
    let mut implied = rules.flat_map(|(_, those)| those.split_ascii_whitespace());
    present == wanted || implied.any(|next| implies(arch, next, wanted))
}

/// The processors that a program is meant to run on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    pub name: String,
    pub arch: Arch,
    features: BTreeSet<&'static str>,
}

/// A part of a level's name that means nothing, with all that could stand there.
pub(crate) struct UnknownName<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub known: Vec<&'static str>,
}

impl Level {
    /// The levels with no `+feature`, oldest first.
    pub fn plain(arch: Arch) -> impl Iterator<Item = Level> {
        levels(arch).iter().filter_map(|level| Level::parse(level.0).ok())
    }

    pub fn parse(text: &str) -> Result<Level, UnknownName<'_>> {
        let mut parts = text.split('+');
        let name = parts.next().unwrap_or_default();
        let names = |arch| levels(arch).iter().map(|level| level.0);
        let arch = Arch::ALL.into_iter().find(|&arch| names(arch).any(|it| it == name));
        let known = || Arch::ALL.into_iter().flat_map(names).collect();
        let arch = arch.ok_or_else(|| UnknownName { kind: "level", name, known: known() })?;
        let mut level = Level { name: text.to_owned(), arch, features: BTreeSet::new() };
        level.add_level(name);
        for name in parts {
            let find = |name: &str| known_feature(arch, name);
            match (find(name), name.strip_prefix("no").and_then(find)) {
                (Some(feature), _) => level.add(feature),
                (_, Some("crypto")) => "aes sha2 sm4".split(' ').for_each(|it| level.remove(it)),
                (_, Some(feature)) => level.remove(feature),
                _ => {
                    let known = known_features(arch).collect();
                    return Err(UnknownName { kind: "feature", name, known });
                }
            }
        }
        // From Armv8.4, half precision brings its widening multiplications.
        if level.has("fp16") && level.has("rcpc2") && !text.contains("+nofp16fml") {
            level.add("fp16fml");
        }
        Ok(level)
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }

    fn add_level(&mut self, name: &str) {
        for (_, bases, added) in levels(self.arch).iter().filter(|level| level.0 == name) {
            bases.split_ascii_whitespace().for_each(|base| self.add_level(base));
            added.split_ascii_whitespace().for_each(|feature| self.add(feature));
        }
    }

    fn add(&mut self, feature: &'static str) {
        if self.features.insert(feature) {
            let rules = implications(self.arch).iter().filter(|it| is_listed(it.0, feature));
            rules.flat_map(|it| it.1.split_ascii_whitespace()).for_each(|next| self.add(next));
        }
    }

    fn remove(&mut self, feature: &str) {
        self.features.retain(|other| !implies(self.arch, other, feature));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_has_what_its_features_imply_and_no_more() {
        for (name, has, lacks) in [
            ("x86-64", "", "sse3 popcnt"),
            ("x86-64-v2", "sse3 ssse3 sse4.1 cx16", "avx aes xsave"),
            ("x86-64+avx2", "avx sse4.2 xsave", "fma bmi2 cx16"),
            ("x86-64-v4", "avx512f fma movbe", "avx512vbmi sha"),
            ("armv8.2-a+dotprod+crypto", "lse crc dotprod aes sha2", "fp16 rcpc sha3"),
            ("armv9.1-a+nosve", "i8mm fp16 fp16fml", "sve sve2 mops"),
        ] {
            let level = Level::parse(name).ok().unwrap();
            assert!(has.split_ascii_whitespace().all(|it| level.has(it)), "{name}");
            assert!(!lacks.split_ascii_whitespace().any(|it| level.has(it)), "{name}");
        }
        for wrong in ["", "haswell", "x86-64+", "x86-64+lse", "armv8-a+avx"] {
            assert!(Level::parse(wrong).is_err(), "{wrong}");
        }
    }
}
