//! Runs the C++ demangler so that no symbol can overflow the stack or hang the program.
//!
//! Its frames take 25 KiB a level when it is not optimised, and its parser backtracks: each `CI1`
//! after `_Z1f` doubles the time. A low limit on depth bounds both, and serves nearly every real
//! name. A deeper name gets a thread with a large stack, and a deadline.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cpp_demangle::error::Error;
use cpp_demangle::{BorrowedSymbol, DemangleOptions, ParseOptions};

use super::demangle::Bounded;

const USUAL_DEPTH: u32 = 40;
const MAX_DEPTH: u32 = 512;
const LARGE_STACK_BYTES: usize = 32 << 20;
/// Thousands of times what the longest real name takes.
const DEADLINE: Duration = Duration::from_secs(2);

/// A thread that misses its deadline cannot be stopped, so no other is started after it.
static HAS_RUNAWAY_THREAD: AtomicBool = AtomicBool::new(false);

/// The symbol's text under each set of options.
pub(super) fn texts<const N: usize>(
    symbol: &str,
    forms: [DemangleOptions; N],
) -> Option<[String; N]> {
    match within_depth(symbol, forms, USUAL_DEPTH) {
        Err(Error::TooMuchRecursion) if !HAS_RUNAWAY_THREAD.load(Ordering::Relaxed) => {
            let symbol = symbol.to_owned();
            let deep = move || within_depth(&symbol, forms, MAX_DEPTH).ok();
            before_deadline(deep, DEADLINE, &HAS_RUNAWAY_THREAD)?
        }
        result => result.ok(),
    }
}

/// The name alone, of a symbol that cannot be read past some template's arguments or a `requires`.
/// clang puts concepts there in ways that the demangler does not know.
pub(super) fn path(symbol: &str) -> Option<String> {
    const MOST_CUTS: usize = 16;
    let encoding = symbol.strip_prefix("_Z")?;
    // A lambda or a local class follows the whole of its function.
    let own = encoding.trim_start_matches('Z');
    let local = if own.len() < encoding.len() { "::{local}" } else { "" };
    let cuts = Vec::from_iter(own.match_indices(['I', 'Q']).take(MOST_CUTS));
    let mut starts = cuts.iter().rev().flat_map(|it| ["v", "Ev"].map(|end| (&own[..it.0], end)));
    let form = DemangleOptions::new().no_return_type().no_params();
    let read = |(start, end)| within_depth(&format!("_Z{start}{end}"), [form], USUAL_DEPTH).ok();
    starts.find_map(read).map(|[path]| path + local)
}

fn before_deadline<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    deadline: Duration,
    is_late: &AtomicBool,
) -> Option<T> {
    // The channel closes when the work ends.
    let (working, ended) = mpsc::channel::<()>();
    let run = move || (work(), drop(working)).0;
    let worker = thread::Builder::new().stack_size(LARGE_STACK_BYTES).spawn(run).ok()?;
    if ended.recv_timeout(deadline) == Err(mpsc::RecvTimeoutError::Timeout) {
        is_late.store(true, Ordering::Relaxed);
        return None;
    }
    worker.join().ok()
}

fn within_depth<const N: usize>(
    symbol: &str,
    forms: [DemangleOptions; N],
    depth: u32,
) -> Result<[String; N], Error> {
    let options = ParseOptions::default().recursion_limit(depth);
    let parsed = BorrowedSymbol::new_with_options(symbol.as_bytes(), &options)?;
    let mut texts = [const { String::new() }; N];
    for (text, form) in texts.iter_mut().zip(forms) {
        let mut out = Bounded::default();
        // Printing does not say why it failed. With room left, depth is the likely reason.
        match parsed.structured_demangle(&mut out, &form.recursion_limit(2 * depth)) {
            Ok(()) => *text = with_literal_suffixes(without_empty_packs(out.0)),
            Err(_) if out.is_full() => return Err(Error::Overflow),
            Err(_) => return Err(Error::TooMuchRecursion),
        }
    }
    Ok(texts)
}

/// The demangler leaves a comma behind for a parameter pack with nothing in it.
fn without_empty_packs(mut text: String) -> String {
    for (stray, clean) in [(", , ", ", "), (", >", ">"), (", )", ")"), ("<, ", "<"), ("(, ", "(")] {
        if text.contains(stray) {
            text = text.replace(stray, clean);
        }
    }
    text
}

/// `8u` for `(unsigned int)8`, as other tools print it.
fn with_literal_suffixes(mut text: String) -> String {
    for (cast, suffix) in [
        ("(unsigned int)", "u"),
        ("(long)", "l"),
        ("(unsigned long)", "ul"),
        ("(long long)", "ll"),
        ("(unsigned long long)", "ull"),
    ] {
        if !text.contains(cast) {
            continue;
        }
        let mut pieces = text.split(cast);
        let first = pieces.next().unwrap_or_default().to_owned();
        text = pieces.fold(first, |out, piece| {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
            match &piece[..piece.len() - rest.len()] {
                "" => out + cast + rest,
                number => out + number + suffix + rest,
            }
        });
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deep_name_is_demangled() {
        let [text] = texts(&format!("_Z1f{}i", "P".repeat(200)), [DemangleOptions::new()]).unwrap();
        assert_eq!(text, format!("f(int{})", "*".repeat(200)));
    }

    #[test]
    fn the_usual_depth_cuts_backtracking_short() {
        let symbol = format!("_Z1f{}", "CI1".repeat(60));
        assert!(within_depth(&symbol, [DemangleOptions::new()], USUAL_DEPTH).is_err());
    }

    #[test]
    fn late_work_is_abandoned() {
        let (_keep_waiting, never) = mpsc::channel::<()>();
        let is_late = AtomicBool::new(false);
        assert_eq!(before_deadline(move || never.recv(), Duration::ZERO, &is_late), None);
        assert!(is_late.into_inner());
    }
}
