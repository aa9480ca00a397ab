//! What a function must not do, and where: `forbid`, `forbid_calls`, `max_instructions` and `scope`.

use std::collections::BTreeSet;

use super::bans::Ban;
use super::{assumption, obstacle};
use crate::analysis::cfg::Node;
use crate::analysis::values::Trace;
use crate::analysis::{Analysis, Program, Splicing};
use crate::base::verdict::{Check, Proof, Verdict};
use crate::checks::contract::{Rules, Scope};
use crate::flow::known::{CalleeName, Focus};
use crate::image::{Function, NamePattern};

pub(super) fn check(
    program: &Program<'_>,
    function: &Function,
    focus: &Focus,
    rules: &Rules,
) -> Proof {
    let mut bans: Vec<Ban> = Vec::new();
    if !rules.forbid.is_empty() {
        let patterns = rules.forbid.iter().map(|glob| NamePattern::new(&glob.to_ascii_lowercase()));
        bans.push(Ban::Instructions(patterns.collect()));
    }
    if !rules.forbid_calls.is_empty() {
        bans.push(Ban::Callees(
            rules.forbid_calls.iter().map(|name| CalleeName::parse(name)).collect(),
        ));
    }
    let keys: Vec<_> = bans
        .iter()
        .map(Ban::key)
        .chain(rules.max_instructions.map(|_| "max_instructions"))
        .collect();
    if keys.is_empty() {
        return Proof::default();
    }
    let Some(analysis) = program.analyse(function, focus, &Splicing::None) else {
        return obstacle::too_large(&keys);
    };
    let limits = Limits { program, function, focus, analysis: &analysis, scope: rules.scope };
    let mut checks: Vec<Check> = bans.iter().map(|ban| limits.search(ban)).collect();
    checks.extend(rules.max_instructions.map(|most| limits.count(most)));
    if rules.scope == Scope::Loop && analysis.loops.all.is_empty() {
        checks = keys.iter().map(|key| limits.no_loop(key)).collect();
    }
    let assumptions =
        if bans.is_empty() { vec![] } else { vec![assumption::ABI, assumption::IMPORTS_UNSEEN] };
    Proof { checks, assumptions }
}

pub(super) struct Limits<'a> {
    pub program: &'a Program<'a>,
    function: &'a Function,
    pub focus: &'a Focus,
    pub analysis: &'a Analysis,
    scope: Scope,
}

impl Limits<'_> {
    /// The nodes in scope. `with_aborts` adds where a loop goes to panic or abort, which is on no cycle.
    pub fn in_scope(&self, with_aborts: bool) -> impl Iterator<Item = (&Node, &Trace)> {
        let Analysis { graph, values, loops, .. } = self.analysis;
        let can_return = graph.reaching(graph.exits(), |_, _| true);
        let in_loops = graph.ids().filter(|&node| loops.innermost[node].is_some());
        let inside = graph.reached_from(in_loops, |_, to| with_aborts && !can_return[to]);
        let nodes = graph.nodes.iter().zip(&values.traces).zip(inside);
        nodes
            .filter(|&(_, is_inside)| self.scope == Scope::Function || is_inside)
            .map(|(node, _)| node)
    }

    fn no_loop(&self, key: &'static str) -> Check {
        obstacle::first(self.analysis, key).unwrap_or_else(|| {
            Check::new(key, Verdict::Fail, "it has no loop for `scope = \"loop\"` to mean")
                .note(self.function.range.start, "no path from here runs an instruction twice")
                .help("the loop may have been deleted, unrolled whole or moved into a callee")
        })
    }

    fn count(&self, most: usize) -> Check {
        const KEY: &str = "max_instructions";
        let is_counted = |node: &&Node| !node.instruction.is_padding && !node.is_implied;
        let nodes = self.in_scope(false).map(|(node, _)| node);
        let mut counted: BTreeSet<u64> = nodes.filter(is_counted).map(Node::address).collect();
        let mut doubt = obstacle::first(self.analysis, KEY);
        let whole = if self.scope == Scope::Function { self.parts() } else { Vec::new() };
        let mut data = self.analysis.data(self.program);
        for part in whole {
            data.extend_from_slice(self.program.image.data_in_code(part.range.clone()));
            for decoded in self.program.sweep(part.range, &data) {
                match decoded {
                    Ok(instruction) => {
                        counted.extend((!instruction.is_padding).then_some(instruction.address))
                    }
                    Err((address, found)) => {
                        doubt = Some(obstacle::explain(KEY, &found).note(address, "here"))
                    }
                }
            }
        }
        let subject = if self.scope == Scope::Loop { "its loops have" } else { "it has" };
        let count = crate::base::text::count(counted.len(), "instruction");
        match counted.iter().nth(most) {
            Some(&excess) => {
                Check::new(KEY, Verdict::Fail, format!("{subject} {count}, more than {most}"))
                    .note(excess, "the first one too many")
            }
            None => doubt.unwrap_or_else(|| {
                Check::new(KEY, Verdict::Pass, format!("{subject} {count}, of at most {most}"))
            }),
        }
    }

    /// The function and its cold parts, those that only an exception leads to included.
    fn parts(&self) -> Vec<Function> {
        let image = self.program.image;
        let cold = self
            .function
            .names
            .iter()
            .flat_map(|name| image.find(&NamePattern::new(&format!("{name}.cold"))));
        let mut parts = self.analysis.cold_parts(self.program, self.function);
        parts.extend(cold.map(|found| found.function));
        parts.push(self.function.clone());
        parts
    }
}
