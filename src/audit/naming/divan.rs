//! divan's names. A static entry holds four strings (the name shown, the function's name, its
//! module and its file), then a line, and then a pointer that leads to the timed loop.

use super::{LARGEST_OBJECT, Name, Namer};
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
                fields.find_map(|at| self.description_at(at))
            };
            Vec::from_iter(own.or_else(of_group))
        })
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
