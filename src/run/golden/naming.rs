//! File names for goldens: readable, safe on any file system, and never the same for two.

use std::collections::HashMap;

use super::Golden;
use crate::base::order::Order;
use crate::view::listing::hash;

pub(super) const EXTENSION: &str = ".s";
const LONGEST_PART: usize = 80;

/// Names each golden `FUNCTION.ARCH.s`, or `FUNCTION.LANG.ARCH.s`. Namesakes are told apart by
/// their files, then by their files' folders, and last by a number.
pub(super) fn assign(goldens: &mut [Golden]) {
    const DETAILS: usize = 3;
    let mut stems: Vec<String> = goldens.iter().map(|golden| stem(golden, 0)).collect();
    for detail in 1..=DETAILS {
        for group in clashes(&stems) {
            let finer: Vec<String> = group.iter().map(|&at| stem(&goldens[at], detail)).collect();
            if finer.iter().any(|stem| !stem.eq_ignore_ascii_case(&finer[0])) {
                group.into_iter().zip(finer).for_each(|(at, stem)| stems[at] = stem);
            }
        }
    }
    for mut group in clashes(&stems) {
        // Their order in the file may change from link to link, but not their code.
        group.order_by_key(|&at| (&goldens[at].header.function, &goldens[at].listings[0]));
        for (number, at) in (1..).zip(group) {
            stems[at] += &format!("+{number}");
        }
    }
    for (golden, stem) in goldens.iter_mut().zip(stems) {
        golden.file_name = stem + EXTENSION;
    }
}

/// Groups of equal names. Some file systems ignore case.
fn clashes(stems: &[String]) -> Vec<Vec<usize>> {
    let mut groups: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, stem) in stems.iter().enumerate() {
        groups.entry(stem.to_ascii_lowercase()).or_default().push(index);
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// With the last `detail` parts of the path of the file that holds the code.
fn stem(golden: &Golden, detail: usize) -> String {
    let header = &golden.header;
    let mut place: Vec<String> =
        golden.origin.rsplit('/').take(detail).map(without_hashes).collect();
    place.reverse();
    let parts = [
        Some(function_part(&header.function)),
        (detail > 0).then(|| safe(&place.join("-"))),
        header.lang.map(|lang| lang.name().to_owned()),
        Some(header.arch.name().to_owned()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(".")
}

/// A name that has to be changed gets a hash, so that overloads keep their own files.
fn function_part(name: &str) -> String {
    let (plain, safe) = (name.replace("::", "."), safe(&name.replace("::", ".")));
    let stem = safe.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_windows_device = matches!(
        stem.trim_end_matches(|c: char| c.is_ascii_digit()),
        "con" | "prn" | "aux" | "nul" | "com" | "lpt"
    );
    match safe {
        _ if is_windows_device => format!("_{safe}"),
        _ if safe == plain => safe,
        _ => format!("{safe}-{}", &hash(name.as_bytes())[..8]),
    }
}

fn safe(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '.'));
    let words = words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty());
    let mut name = Vec::from_iter(words).join("-");
    name.truncate(LONGEST_PART);
    if name.is_empty() { "_".to_owned() } else { name }
}

/// Cargo puts hashes in the names of what it builds.
fn without_hashes(name: &str) -> String {
    let is_hash =
        |word: &&str| word.len() >= 16 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    Vec::from_iter(name.split(['-', '.']).filter(|word| !is_hash(word))).join("-")
}

#[cfg(test)]
mod tests {
    use super::super::Header;
    use super::*;
    use crate::base::arch::Arch;

    fn names(functions: &[(&str, &str)]) -> Vec<String> {
        let golden = |&(function, origin): &(&str, &str)| Golden {
            file_name: String::new(),
            header: Header {
                edition: crate::view::listing::Edition::Utf8Strings,
                function: function.to_owned(),
                arch: Arch::X86_64,
                lang: None,
                compiler: None,
                flags: None,
            },
            origin: origin.to_owned(),
            listings: Default::default(),
        };
        let mut goldens: Vec<_> = functions.iter().map(golden).collect();
        assign(&mut goldens);
        goldens.into_iter().map(|golden| golden.file_name.replace(".x86_64", "")).collect()
    }

    #[test]
    fn namesakes_get_their_own_files() {
        assert_eq!(names(&[("a::f", "a.o"), ("g", "a.o")]), ["a.f.s", "g.s"]);
        assert_eq!(names(&[("f", "x/a.o"), ("f", "x/b-0123456789abcdef")]), ["f.a-o.s", "f.b.s"]);
        assert_eq!(names(&[("f", "O2/a.o"), ("f", "O3/a.o")]), ["f.O2-a-o.s", "f.O3-a-o.s"]);
        assert_eq!(names(&[("f", "a.o"), ("F", "a.o")]), ["f+2.s", "F+1.s"]);
    }

    #[test]
    fn any_name_is_safe() {
        let long = "x".repeat(999);
        let hostile =
            ["../../etc/passwd", "operator/(int)", "operator*(int)", "", "-rf", "é", &long];
        let names = names(&hostile.map(|name| (name, "a.o")));
        for name in &names {
            assert!(name.len() < 100 && !name.starts_with(['.', '-']), "{name}");
            assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)), "{name}");
        }
        assert!(clashes(&names).is_empty());
    }
}
