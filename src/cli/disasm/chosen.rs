//! Functions chosen by name, with their source, their inlined copies and their callees.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::ops::Range;

use super::Args;
use super::output::{Entry, Output};
use super::whole::no_debug_information;
use crate::analysis::Program;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::text::count;
use crate::cli::console;
use crate::cli::loops::BuiltinLoop;
use crate::image::{self, DebugInfo, Function, Image, InlinedCopy, Input, NamePattern};
use crate::run::builtin::Unit;
use crate::view::listing::{
    Conditions, Followed, Libraries, Lister, Listing, Options, Scope, Sources, readable_name,
    short_location,
};

/// A function to print, or the part of one that another was inlined as.
struct Choice {
    image: usize,
    function: Function,
    /// Escaped.
    name: Option<String>,
    inlined: Option<InlinedCopy>,
}

pub(super) fn in_file(args: &Args, images: &[Image<'_>]) -> Result<()> {
    let mut choices = Vec::new();
    for name in &args.function {
        choices.extend(find(images, &NamePattern::new(name))?);
    }
    let mut seen = HashSet::new();
    choices.retain(|it| it.inlined.is_some() || seen.insert((it.image, it.function.range.start)));
    Output::write(args.format, &[], |output| {
        let mut printer = Printer::new(args, output);
        choices.chunk_by(|a, b| a.image == b.image).try_for_each(|run| printer.choices(run, images))
    })
}

fn find(images: &[Image<'_>], pattern: &NamePattern) -> Result<Vec<Choice>> {
    let named = |(image, found): (usize, image::Match)| {
        let name = (!found.function.names.is_empty()).then(|| readable_name(&found.name));
        Choice { image, function: found.function, name, inlined: None }
    };
    let mut choices: Vec<Choice> = image::find_in(images, pattern, crate::image::Copies::Closest)
        .into_iter()
        .map(named)
        .collect();
    if choices.is_empty() {
        for (index, image) in images.iter().enumerate() {
            let copies = image.debug_info().map(|info| info.inlined_copies(pattern));
            choices.extend(copies.into_iter().flatten().filter_map(|copy| {
                let function = image.function_containing(copy.ranges[0].start)?;
                Some(Choice {
                    image: index,
                    function,
                    name: Some(readable_name(&copy.name)),
                    inlined: Some(copy),
                })
            }));
        }
    }
    if choices.is_empty() {
        Err(Error::new(image::explain_missing(images, pattern)))
    } else {
        Ok(choices)
    }
}

pub(super) struct Printer<'p, 'o> {
    args: &'p Args,
    output: &'p mut Output<'o>,
    sources: Sources,
    /// So that nothing is printed or said twice.
    printed: HashSet<(String, Range<u64>)>,
    notices: BTreeSet<String>,
}

/// A function that is ready to print.
struct Shown<'a> {
    function: &'a Function,
    listing: Listing,
    name: String,
    route: Option<String>,
}

impl<'p, 'o> Printer<'p, 'o> {
    pub fn new(args: &'p Args, output: &'p mut Output<'o>) -> Self {
        Printer {
            args,
            output,
            sources: Sources::default(),
            printed: HashSet::new(),
            notices: BTreeSet::new(),
        }
    }

    pub fn builtin(&mut self, found: &BuiltinLoop, images: &[Image<'_>]) -> io::Result<()> {
        let program = Program::new(&images[0]);
        let mut listing =
            Lister::new(&program, Options::detailed(self.args.syntax)).list(&found.function);
        listing.annotate(&found.notes);
        let mut shown =
            [Shown { function: &found.function, listing, name: found.name.clone(), route: None }];
        self.print(&program, &mut shown, Some(found.unit))?;
        self.follow(&images[0], &shown, &[])
    }

    /// Prints choices that are all in one image.
    fn choices(&mut self, choices: &[Choice], images: &[Image<'_>]) -> io::Result<()> {
        let image = &images[choices[0].image];
        let program = Program::new(image);
        let mut lister = Lister::new(&program, Options::detailed(self.args.syntax));
        let mut shown = Vec::new();
        let progress = Progress::start("listing", choices.len());
        for Choice { function, name, inlined, .. } in choices {
            let mut listing = progress.step(lister.list(function));
            let route = inlined.as_ref().map(|copy| {
                listing.keep_only(copy.ranges.clone());
                let place = copy.call.as_ref().map(|call| format!(" at {}", short_location(call)));
                format!("inlined into {}{}", listing.name, place.unwrap_or_default())
            });
            let is_resolver = image.is_ifunc_resolver(function.range.start);
            let route = route.or(is_resolver.then(|| "an IFUNC's resolver".to_owned()));
            let name = name.clone().unwrap_or_else(|| listing.name.clone());
            shown.push(Shown { function, listing, name, route });
        }
        self.print(&program, &mut shown, None)?;
        self.follow(image, &shown, images)
    }

    fn print(
        &mut self,
        program: &Program<'_>,
        shown: &mut [Shown<'_>],
        unit: Option<&Unit>,
    ) -> io::Result<()> {
        let image = program.image;
        let info = self.args.source.then(|| image.debug_info()).flatten();
        let map = info.as_ref().and_then(DebugInfo::source_map);
        let conditions = Conditions::of_image(image, unit.and_then(Unit::build));
        for Shown { function, listing, name, route } in shown {
            let has_source =
                map.as_ref().is_some_and(|map| listing.add_source(map, &mut self.sources));
            if self.args.source && !has_source && route.is_none() {
                self.notice(match unit {
                    Some(_) => "the built-in loops carry no source lines for `--source`".to_owned(),
                    None => no_debug_information(image),
                });
            }
            if self.args.describe {
                listing.describe(program, function);
            }
            let lang = unit.map(|unit| unit.lang);
            let mut title = format!(
                "{name} ({}{})",
                lang.map(|it| format!("{it}, ")).unwrap_or_default(),
                image.arch()
            );
            title.extend(route.iter().flat_map(|route| [", ", route]));
            let entry = Entry {
                lang,
                route: route.as_deref(),
                conditions: Some(&conditions.with_hash(program, function)),
                listing: Some(listing),
                ..Entry::new(image, function, name)
            };
            let mut text = String::new();
            self.output.style.push(&mut text, &entry, &title);
            self.output.entries(&text)?;
        }
        Ok(())
    }

    /// `siblings` are the other members of the same archive.
    fn follow(
        &mut self,
        image: &Image<'_>,
        shown: &[Shown<'_>],
        siblings: &[Image<'_>],
    ) -> io::Result<()> {
        if !self.args.follow {
            return Ok(());
        }
        let libraries = Libraries::of(image, self.args.sysroot.as_deref());
        let open = |input| Input::images(input).unwrap_or_default();
        let found: Vec<Image<'_>> = libraries.found.iter().flat_map(open).collect();
        let vdso: Vec<Image<'_>> = libraries.vdso.iter().flat_map(open).collect();
        let images = siblings.iter().chain(&found).filter(|other| other.arch() == image.arch());
        let scope = Scope { images: images.collect(), vdso: vdso.first() };
        let key = |image: &Image<'_>, function: &Function| {
            (format!("{} {}", image.label(), image.arch()), function.range.clone())
        };
        self.printed.extend(shown.iter().map(|root| key(image, root.function)));
        for root in shown {
            let depth = self.args.depth.map(usize::from);
            let followed =
                scope.follow(image, (root.function, &root.listing), depth, self.args.syntax);
            self.report_dead_ends(&followed, &libraries);
            for callee in followed.callees {
                if self.printed.insert(key(callee.image, &callee.function)) {
                    let (name, route) = (callee.listing.name.clone(), Some(callee.route));
                    let shown =
                        Shown { function: &callee.function, listing: callee.listing, name, route };
                    self.print(&Program::new(callee.image), &mut [shown], None)?;
                }
            }
        }
        Ok(())
    }

    fn report_dead_ends(&mut self, followed: &Followed<'_>, libraries: &Libraries) {
        if !followed.undefined.is_empty() {
            let names = Vec::from_iter(followed.undefined.iter().map(String::as_str)).join(", ");
            self.notice(match libraries.missing.join(", ") {
                missing if missing.is_empty() => format!("no library defines {names}"),
                missing => {
                    format!("cannot follow {names}: {missing} not found; try `--sysroot DIR`")
                }
            });
        }
        if followed.left_out > 0 {
            let more = count(followed.left_out, "more callee");
            self.notice(format!(
                "left out at least {more}; `--depth N` prints all down to N calls away"
            ));
        }
        if followed.wants_vdso {
            self.notice(
                "the C library goes on into the vDSO, which can be read only on its own machine"
                    .to_owned(),
            );
        }
    }

    fn notice(&mut self, message: String) {
        if !self.notices.contains(&message) {
            console::notice(&message);
            self.notices.insert(message);
        }
    }
}
