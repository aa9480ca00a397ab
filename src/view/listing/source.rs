//! Puts source lines and inlined frames above the instructions that came from them.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::Listing;
use crate::base::files;
use crate::base::order::Order;
use crate::base::text::escape;
use crate::image::{Frame, Location, SourceMap, short_name};
use crate::machine::Kind;

/// Generated sources can be one enormous line.
const LONGEST_LINE: usize = 160;

/// The source files read so far, by line. One that cannot be read has no lines.
#[derive(Default)]
pub(crate) struct Sources(FxHashMap<String, Vec<String>>);

impl Sources {
    fn line(&mut self, location: &Location) -> Option<&str> {
        let lines = self.0.entry(location.file.clone()).or_insert_with(|| {
            let text = files::read_text(Path::new(&location.file)).unwrap_or_default();
            text.lines().map(|line| line.trim().chars().take(LONGEST_LINE).collect()).collect()
        });
        lines.get((location.line as usize).checked_sub(1)?).map(String::as_str)
    }

    /// `a.c:9  sum += x;`, escaped.
    pub fn quote(&mut self, location: &Location) -> String {
        let text = self.line(location).unwrap_or_default().replace('\t', " ");
        format!("{}  {}", short_location(location), escape(&text)).trim_end().to_owned()
    }
}

impl Listing {
    /// As [`Listing::add_source`], but beside the instructions, where a diff shows it and does not compare it.
    pub fn note_source(&mut self, map: &SourceMap<'_>, sources: &mut Sources) {
        let mut last = None;
        for (index, line) in self.lines.iter().enumerate().filter(|it| it.1.kind != Kind::Padding) {
            let own = map.frames(line.address).pop().and_then(|frame| frame.location);
            if let Some(location) = own.filter(|it| last.as_ref() != Some(it)) {
                self.notes.push((index, sources.quote(&location)));
                last = Some(location);
            }
        }
        self.notes.order_by_key(|&(index, _)| index);
    }

    /// Says whether the debug information knew any of its instructions.
    pub fn add_source(&mut self, map: &SourceMap<'_>, sources: &mut Sources) -> bool {
        let known = self.headings.len();
        let (mut last_place, mut last_chain) = (None, String::new());
        for (index, line) in self.lines.iter().enumerate() {
            if line.kind == Kind::Padding || !self.is_kept(line) {
                continue;
            }
            let frames = map.frames(line.address);
            let Some(location) = frames.first().and_then(|frame| frame.location.as_ref()) else {
                continue;
            };
            let chain = inlining(&frames);
            if last_place.as_ref() == Some(location) && last_chain == chain {
                continue;
            }
            if !chain.is_empty() && last_chain != chain {
                self.headings.push((index, chain.clone()));
            }
            self.headings.push((index, sources.quote(location)));
            (last_place, last_chain) = (Some(location.clone()), chain);
        }
        self.headings.order_by_key(|&(index, _)| index);
        self.headings.len() > known
    }
}

/// `square, inlined into sum at a.c:9, inlined into main at a.c:20`, or nothing. Of a longer chain
/// it keeps the ends: whose line this is, and which call in the listed function led there.
fn inlining(frames: &[Frame]) -> String {
    let name = |frame: &Frame| {
        frame.function.as_deref().map_or("?".to_owned(), |it| escape(&short_name(it)).into_owned())
    };
    let step = |frame: &Frame| {
        let place = frame.location.as_ref().map(|at| format!(" at {}", short_location(at)));
        format!(", inlined into {}{}", name(frame), place.unwrap_or_default())
    };
    match frames {
        [] | [_] => String::new(),
        [innermost, _, .., called, outermost] => {
            format!("{}, within {}{}", name(innermost), name(called), step(outermost))
        }
        [innermost, callers @ ..] => {
            name(innermost) + &callers.iter().map(step).collect::<String>()
        }
    }
}

/// `a.c:9`, escaped.
pub(crate) fn short_location(location: &Location) -> String {
    format!("{}:{}", escape(location.file.rsplit('/').next().unwrap_or_default()), location.line)
}
