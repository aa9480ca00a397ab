//! Instruction boundaries, against llvm-objdump's on every function of the C library.

use std::collections::BTreeSet;

use super::*;

/// The address that a line of either tool starts with, and the rest of it.
fn addressed(line: &str) -> Option<(u64, &str)> {
    let line = line.trim_start_matches(|c: char| !c.is_ascii_graphic());
    let (address, rest) = line
        .split_once("  ")
        .filter(|(address, _)| !address.ends_with(':'))
        .or(line.split_once(':'))?;
    Some((u64::from_str_radix(address, 16).ok()?, rest.trim()))
}

fn llvm_boundaries(sandbox: &Sandbox, library: &str) -> BTreeSet<u64> {
    // Given a detached debug file, llvm-objdump would list that instead, and so print nothing.
    let flags = "-d -z --no-show-raw-insn --debug-file-directory=none";
    let listing = sandbox.tool(&format!("llvm-objdump-19 {flags} {library}"));
    // It prints `lock` on a line of its own, before the instruction that it is part of.
    let mut follows_prefix = false;
    let lines = listing.lines().filter_map(addressed);
    let starts = lines.filter(|(_, text)| !std::mem::replace(&mut follows_prefix, *text == "lock"));
    starts.map(|(address, _)| address).collect()
}

#[test]
fn agree_with_llvm_objdump_on_libc() {
    let sandbox = Sandbox::new();
    for arch in ARCHES {
        let library = libc(&sandbox, arch);
        let theirs = llvm_boundaries(&sandbox, &library);
        let listings = sandbox.run(&format!("disasm {library} --all")).exits(0).stdout;
        let (mut functions, mut instructions) = (0, 0);
        for listing in listings.split("\n\n").skip(1) {
            let (title, lines) = listing.split_once('\n').unwrap();
            let ours: Vec<u64> =
                lines.lines().filter_map(addressed).map(|(address, _)| address).collect();
            let size: u64 = title.rsplit(' ').nth(1).unwrap().parse().unwrap();
            // A signal frame's unwind entry starts in the padding before its code.
            if theirs.contains(&ours[0]) || size > 16 {
                assert_eq!(
                    ours,
                    Vec::from_iter(theirs.range(ours[0]..ours[0] + size).copied()),
                    "{title}"
                );
                functions += 1;
                instructions += ours.len();
            }
        }
        assert!(functions > 3000, "{arch}: {functions} functions");
        assert!(instructions * 10 > theirs.len() * 9, "{arch}: {instructions} of {}", theirs.len());
    }
}
