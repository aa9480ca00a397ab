//! The lowest level that each file needs, and what it uses behind tests.

use std::path::PathBuf;

use serde::Serialize;

use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::base::order::distinct;
use crate::base::parallel;
use crate::base::text;
use crate::checks::baseline::{Baseline, Needs, matching};
use crate::flow::Code;
use crate::image::{Image, Input};
use crate::machine::{Feature, Level};

/// For one file's code of one architecture.
#[derive(Serialize)]
pub(crate) struct FileNeeds {
    pub file: String,
    pub arch: Arch,
    /// The lowest plain level.
    pub needs: String,
    /// What it needs that no plain level has.
    pub extensions: Vec<Feature>,
    pub dispatched: Vec<Feature>,
    /// What it is taken to need only because no test is known to imply it.
    pub unproven: Vec<Feature>,
    /// A sentence on each thing that could not be read.
    pub unread: Vec<String>,
}

pub(crate) fn needs(paths: &[PathBuf], except: &[String]) -> Result<Vec<FileNeeds>> {
    let inputs = paths.iter().map(|path| Input::open(path)).collect::<Result<Vec<_>, _>>()?;
    let files = inputs.iter().map(Input::images).collect::<Result<Vec<_>, _>>()?;
    check_exceptions(files.iter().flatten(), except)?;
    let mut all = Vec::new();
    for (path, images) in paths.iter().zip(&files) {
        for arch in distinct(images.iter().map(Image::arch)) {
            let own = Vec::from_iter(images.iter().filter(|image| image.arch() == arch));
            let each = parallel::map(&own, |image| {
                Baseline::of(&Code::new(image), None, &[]).needs(except)
            });
            let mut file = combine(path.to_string_lossy().into_owned(), arch, &each);
            file.unread.extend(own.iter().take(1).flat_map(|it| it.skipped_members()).cloned());
            all.push(file);
        }
    }
    Ok(all)
}

/// Each item must match some function.
pub(crate) fn check_exceptions<'a>(
    images: impl Iterator<Item = &'a Image<'a>> + Clone,
    except: &[String],
) -> Result<()> {
    match except.iter().find(|name| images.clone().all(|it| matching(it, name).is_empty())) {
        Some(idle) => Err(Error::new(format!(
            "`except` has `{}`, which matches no function",
            text::escape(idle)
        ))
        .help("remove it, or mend its name")),
        None => Ok(()),
    }
}

fn combine(file: String, arch: Arch, members: &[Needs]) -> FileNeeds {
    let all = |list: fn(&Needs) -> &Vec<Feature>| distinct(members.iter().flat_map(list).cloned());
    let (required, levels) = (all(|it| &it.required), Vec::from_iter(Level::plain(arch)));
    let lacking =
        |level: &Level| Vec::from_iter(required.iter().filter(|it| !level.has(it)).cloned());
    let level = levels.iter().min_by_key(|level| lacking(level).len()).expect("there are levels");
    let is_sure = |it: &Feature| {
        members.iter().any(|own| own.required.contains(it) && !own.doubtful.contains(it))
    };
    let undecoded: usize = members.iter().map(|it| it.undecoded).sum();
    let undecoded = (undecoded > 0).then(|| {
        format!("an instruction cannot be decoded in {}", text::count(undecoded, "function"))
    });
    FileNeeds {
        file,
        arch,
        needs: level.name.clone(),
        extensions: lacking(level),
        dispatched: all(|it| &it.dispatched)
            .into_iter()
            .filter(|it| !required.contains(it))
            .collect(),
        unproven: required.iter().filter(|it| !is_sure(it)).cloned().collect(),
        unread: undecoded.into_iter().collect(),
    }
}
