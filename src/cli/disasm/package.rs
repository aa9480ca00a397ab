//! `cargo asmgate disasm`: the functions of a package, by part of their names.

use super::{Args, whole};
use crate::base::error::{Error, Result};
use crate::base::order::Order;
use crate::base::text::count;
use crate::cli::cargo::{Extras, Found, Leeway, Project};
use crate::cli::{Exit, console};
use crate::image::{Function, Input, NamePattern};
use crate::run::verify::Built;
use crate::view::listing::readable_name;

pub(super) fn run(args: &Args, project: &Project) -> Result<Exit> {
    let least = if args.source { Extras::Lines } else { Extras::None };
    if args.file.as_deref().is_some_and(crate::cli::verify::is_cargos) {
        return project.refresh().and_then(|()| super::run(args, None));
    }
    let typed = args.file.iter().map(|name| name.to_string_lossy().into_owned());
    let names = Vec::from_iter(typed.chain(args.function.iter().cloned()));
    if names.is_empty() {
        return project.chosen(least)?.iter().try_fold(Exit::Holds, |_, built| match args.all {
            true => super::run(&Args { file: Some(built.path.clone()), ..args.clone() }, None),
            false => list(args, built, &|name| {
                built.target == "lib" || name.contains(&format!("{}::", built.crate_name))
            }),
        });
    }
    let mut found = names
        .iter()
        .map(|name| project.find(name, Leeway::Any, [least, Extras::AllFunctions]))
        .collect::<Result<Vec<Found>>>()?;
    if let ([one], [name]) = (&found[..], &names[..])
        && one.names.len() > 1
        && !args.all
        && !NamePattern::new(name).is_glob()
    {
        console::notice(&format!(
            "{} match: give more of a name, or `--all` to print them",
            count(one.names.len(), "function")
        ));
        return list(args, &one.built, &|name| one.names.iter().any(|it| it == name))
            .or_else(|_| console::print(&(one.names.join("\n") + "\n")).map(|()| Exit::Holds));
    }
    found.order_by(|a, b| a.built.path.cmp(&b.built.path));
    found.chunk_by(|a, b| a.built.path == b.built.path).try_fold(Exit::Holds, |_, same| {
        let function = same.iter().map(|it| it.pattern.clone()).collect();
        super::run(
            &Args { file: Some(same[0].built.path.clone()), function, all: false, ..args.clone() },
            None,
        )
    })
}

/// An error if it has no such function with code of its own.
fn list(args: &Args, built: &Built, is_wanted: &dyn Fn(&str) -> bool) -> Result<Exit> {
    let input = Input::open(&built.path)?;
    let images = input.images()?;
    let is_listed =
        |function: &Function| function.names.iter().any(|it| is_wanted(&readable_name(it)));
    if !images.iter().any(|image| image.functions().iter().any(is_listed)) {
        return Err(Error::new(format!("`{}` has no function with code of its own", built.crate_name))
            .help("small and generic ones are compiled where they are used: `cargo asmgate disasm NAME` shows one"));
    }
    whole::print_index(args.format, &images, &is_listed).map(|()| Exit::Holds)
}
