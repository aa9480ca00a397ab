//! The listing and the prover find the same loops.

use std::collections::BTreeSet;

use super::{Lister, Listing, Options};
use crate::analysis::{Analysis, Program};
use crate::base::arch::Arch;
use crate::base::parallel;
use crate::image::{Function, Input};
use crate::machine::Syntax;

/// Each loop's instructions.
type LoopSet = BTreeSet<BTreeSet<u64>>;

fn drawn(listing: &Listing) -> LoopSet {
    let lines =
        |found: &crate::flow::ItemLoop| found.runs.iter().cloned().flatten().collect::<Vec<_>>();
    listing
        .loops
        .iter()
        .map(|found| lines(found).iter().map(|&at| listing.lines[at].address).collect())
        .collect()
}

/// As far as `listing` shows them.
fn proved(analysis: &Analysis, listing: &Listing) -> LoopSet {
    // A jump over a `lock` prefix lands within a line.
    let line_of = |address: u64| {
        listing
            .lines
            .iter()
            .map(|line| line.address..line.address + u64::from(line.size))
            .find(|it| it.contains(&address))
    };
    let shown = analysis.loops.all.iter().map(|found| -> BTreeSet<u64> {
        let addresses = found.nodes.iter().map(|&node| analysis.graph.nodes[node].address());
        addresses.filter_map(line_of).map(|line| line.start).collect()
    });
    shown.filter(|addresses| !addresses.is_empty()).collect()
}

fn assert_same_loops(arch: Arch, library: &str) {
    let input = Input::open(&crate::machine::tests::library_path(arch, library)).unwrap();
    let images = input.images().unwrap();
    let program = Program::new(&images[0]);
    let compare = |function: &Function| {
        let analysis = program.analyse_alone(function).unwrap();
        let all = [Options::bulk(Syntax::Intel), Options::detailed(Syntax::Intel)];
        let listings = all.map(|options| Lister::new(&program, options).list(function));
        let agree = listings.each_ref().map(|listing| drawn(listing) == proved(&analysis, listing));
        let report = || {
            format!(
                "{:#x} {:?} {agree:?} {:x?}",
                function.range.start,
                function.names.first(),
                analysis.first_obstacle()
            )
        };
        (analysis.loops.all.len(), (agree != [true; 2]).then(report))
    };
    let results = parallel::map(images[0].functions(), compare);
    let differing: Vec<&str> = results.iter().filter_map(|(_, report)| report.as_deref()).collect();
    assert!(differing.is_empty(), "{} differ:\n{}", differing.len(), differing.join("\n"));
    assert!(results.iter().map(|(loops, _)| loops).sum::<usize>() > 1000);
}

#[test]
fn all_of_libc_for_x86_64() {
    assert_same_loops(Arch::X86_64, "libc.so.6");
}

#[test]
fn all_of_libc_for_aarch64() {
    assert_same_loops(Arch::Aarch64, "libc.so.6");
}
