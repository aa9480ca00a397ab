//! The project's own code that makes the message of a panic, such as a `Display`. All of it writes
//! through a pointer, so only what it is seen to do counts.

use rustc_hash::FxHashSet;

use super::Examiner;
use super::matching::Finding;
use crate::analysis::cfg::Callee;
use crate::analysis::{FunctionId, Summary};

/// How many functions are read for one formatter.
const MOST_READ: usize = 256;

impl Examiner<'_> {
    /// Where one is taken, and its name with what it does.
    pub(super) fn banned_formatter(
        &self,
        member: usize,
        summary: &Summary,
    ) -> Option<(u64, String)> {
        summary.formatters.iter().find_map(|&(address, place)| {
            self.graph.handed_out(member, address).into_iter().find_map(|(member, callee)| {
                let code = self.graph.locate(member, &callee)?;
                let search = || self.first_banned(code, self.is_projects(code, &callee));
                let does = self.formatters.get_or(code, search)?;
                Some((place, format!("{}, which {does}", self.graph.name(code))))
            })
        })
    }

    /// The project's formatter is often inlined into the library's one for a reference.
    fn is_projects(&self, code: FunctionId, callee: &Callee) -> bool {
        self.growths.is_own(code, callee) || self.graph.name(code).starts_with("<&")
    }

    /// A library's formatter counts only for the project's code that it leads to.
    fn first_banned(&self, start: FunctionId, is_own: bool) -> Option<String> {
        let (mut pending, mut seen) = (vec![(start, is_own)], FxHashSet::default());
        while let Some((id, counts)) = pending.pop().filter(|_| seen.len() < MOST_READ) {
            let function = seen.insert((id, counts)).then(|| self.graph.function(id));
            let Some(function) = function.flatten() else { continue };
            let summary = self.graph.members[id.member].summary(&function);
            if let Some(operation) = self.first_forbidden(&summary).filter(|_| counts) {
                return Some(self.ban.describe(operation));
            }
            for site in self.sites(id.member, &summary, &summary) {
                match (self.examine(id.member, site, false), site.callee.as_deref()) {
                    ((Some(Finding::Banned(does)), _), _) if counts => return Some(does),
                    ((_, Some(code)), Some(callee)) if !site.is_doomed => {
                        pending.push((code, counts || self.is_projects(code, callee)));
                    }
                    _ => {}
                }
            }
            let inner =
                summary.hands_out.iter().flat_map(|it| self.graph.handed_out(id.member, it.0));
            for (member, callee) in inner {
                let code = self.graph.locate(member, &callee);
                pending.extend(code.map(|code| (code, self.is_projects(code, &callee))));
            }
        }
        None
    }
}
