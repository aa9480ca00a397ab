//! divan's names. A static entry holds four strings (the name shown, the function's name, its
//! module and its file), then a line, and then a pointer that leads to the timed loop.

use super::{LARGEST_OBJECT, Name, Namer};
use crate::analysis::Splicing;
use crate::flow::known::Focus;
use crate::image::{Function, Location};

/// The size of the four strings and of the line and column.
const DESCRIPTION: u64 = 0x48;
/// How far an entry's function is from its description, or from its pointer to a group.
const NEAR: u64 = 0x28;

impl Namer<'_, '_> {
    pub(super) fn divan_names(&self, function: &Function) -> Vec<Name> {
        let image = self.program.image;
        self.climb(function, |site, _| {
            if image.code_at(site).is_some() {
                return Vec::new();
            }
            let before = || (0..=NEAR).step_by(8).filter_map(|distance| site.checked_sub(distance));
            let own = before().find_map(|end| self.description_at(end.checked_sub(DESCRIPTION)?));
            // An instance of a generic benchmark points to the entry of its group.
            let of_group = || {
                let groups = before().chain([site + 8]).filter_map(|at| image.pointer_at(at));
                let mut fields =
                    groups.flat_map(|at| (at..at.saturating_add(LARGEST_OBJECT)).step_by(8));
                let mut name = fields.find_map(|at| self.description_at(at))?;
                name.text.extend(self.type_name(site + 16).map(|instance| format!("::{instance}")));
                Some(name)
            };
            Vec::from_iter(own.or_else(of_group))
        })
    }

    /// What the function that `slot` points to returns, if it is a copy of `type_name`.
    fn type_name(&self, slot: u64) -> Option<String> {
        const LARGEST: u64 = 32;
        let image = self.program.image;
        let function = image.function_containing(image.pointer_at(slot)?);
        let function = function.filter(|f| f.range.end - f.range.start <= LARGEST)?;
        let analysis = self.program.analyse(&function, &Focus::default(), &Splicing::None)?;
        let values = &analysis.values;
        let last_written = |reg| {
            let mut steps = analysis.graph.nodes.iter().zip(&values.traces).rev();
            let value = steps.find_map(|(node, trace)| {
                trace.written(node.effects().iter().rposition(|e| e.output() == Some(reg))?)
            });
            values.terms.as_constant(value?)
        };
        let [address, length] = self.program.abi.results.map(last_written);
        self.text_at(address?, length?).map(|path| without_modules(&path))
    }

    fn description_at(&self, address: u64) -> Option<Name> {
        let image = self.program.image;
        let string = |index: u64| {
            let at = address.checked_add(16 * index)?;
            self.text_at(image.pointer_at(at)?, image.initial_pointer_at(at + 8)?)
        };
        let (shown, _, module, file) = (string(0)?, string(1)?, string(2)?, string(3)?);
        let line =
            image.initial_pointer_at(address + 0x40).filter(|_| file.ends_with(".rs"))? as u32;
        let path: Vec<&str> = module.split("::").skip(1).chain([shown.as_str()]).collect();
        Some(Name { text: path.join("::"), location: Some(Location { file, line }) })
    }
}

/// `Vec<i32>` for `alloc::vec::Vec<i32>`, as divan shows it.
fn without_modules(path: &str) -> String {
    let outer = &path[..path.find('<').unwrap_or(path.len())];
    path[outer.rfind("::").map_or(0, |at| at + 2)..].to_owned()
}
