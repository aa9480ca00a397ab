//! Which definition a call from one file, or one member of an archive, goes to in another.

use std::path::Path;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{FunctionId, Program};
use crate::base::arch::Arch;
use crate::image::{FileKind, Image};

/// Where a linker would take each name from.
pub(super) struct Definitions {
    /// The first in each file, but a strong one before any weak one.
    in_file: FxHashMap<(usize, Arch, String), FunctionId>,
    /// Those of all the files: the strong ones, or else the weak.
    anywhere: FxHashMap<(Arch, String), SmallVec<[FunctionId; 1]>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Definition {
    At(FunctionId),
    /// Files that are equally near have one each, as several builds in one folder do.
    Ambiguous,
}

impl Definitions {
    /// Those of the `linked` members.
    pub fn of(members: &[Program<'_>], linked: &[usize]) -> Definitions {
        let (mut in_file, mut anywhere) = (FxHashMap::default(), FxHashMap::default());
        let is_weak = |id: &FunctionId| members[id.member].image.is_placeholder(id.address);
        for takes_weak in [false, true] {
            for (member, image) in linked.iter().map(|&at| (at, members[at].image)) {
                let is_linkable = |name: &str| match image.kind() {
                    FileKind::Object => true,
                    FileKind::Executable => false,
                    _ => linked.len() > 1 && image.exported(name).is_some(),
                };
                let defined = image.definitions().filter(|it| is_linkable(&it.0));
                for (name, address) in defined.filter(|it| image.is_placeholder(it.1) == takes_weak)
                {
                    let (id, arch) = (FunctionId { member, address }, image.arch());
                    in_file.entry((image.file_identity(), arch, name.to_string())).or_insert_with(
                        || {
                            let all: &mut SmallVec<_> =
                                anywhere.entry((arch, name.to_string())).or_default();
                            all.extend(
                                all.first()
                                    .is_none_or(|it| is_weak(it) == takes_weak)
                                    .then_some(id),
                            );
                            id
                        },
                    );
                }
            }
        }
        Definitions { in_file, anywhere }
    }

    /// That of `caller`'s own file, or else that of the file in the nearest folder. With
    /// `is_override`, only a strong one counts.
    pub fn find(
        &self,
        members: &[Program<'_>],
        caller: &Image<'_>,
        name: &str,
        is_override: bool,
    ) -> Option<Definition> {
        let is_weak = |id: &FunctionId| members[id.member].image.is_placeholder(id.address);
        let counts = |id: &FunctionId| !is_override || !is_weak(id);
        let own = self.in_file.get(&(caller.file_identity(), caller.arch(), name.to_owned()));
        if let Some(&own) = own.filter(|id| counts(id)) {
            return Some(Definition::At(own));
        }
        let all =
            self.anywhere.get(&(caller.arch(), name.to_owned())).filter(|it| counts(&it[0]))?;
        let nearness = |id: &FunctionId| shared_folders(caller, members[id.member].image);
        let best = all.iter().map(nearness).max()?;
        let mut nearest = all.iter().filter(|id| nearness(id) == best);
        let first = nearest.next()?;
        // Weak copies of one function are there to be merged.
        let is_clear = is_weak(first) || nearest.next().is_none();
        Some(if is_clear { Definition::At(*first) } else { Definition::Ambiguous })
    }
}

fn shared_folders(one: &Image<'_>, other: &Image<'_>) -> usize {
    let [one, other] =
        [one, other].map(|image| image.path().and_then(Path::parent).into_iter().flatten());
    one.zip(other).take_while(|(one, other)| one == other).count()
}
