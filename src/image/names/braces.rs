//! Globs with `{a,b}` and backslashes, on top of the `glob` crate, which has neither.

use std::iter::Peekable;
use std::str::Chars;

use glob::Pattern;

/// How many patterns the braces of one glob may stand for, and how deep they may nest.
const MOST_CHOICES: usize = 4096;
const DEEPEST: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Glob(Vec<Pattern>);

type Parsed<T> = Result<T, &'static str>;

impl Glob {
    /// The error says what is wrong with it.
    pub fn new(text: &str) -> Parsed<Glob> {
        let compile = |choice: &String| Pattern::new(choice).map_err(|error| error.msg);
        sequence(&mut text.chars().peekable(), 0)?
            .iter()
            .map(compile)
            .collect::<Parsed<_>>()
            .map(Glob)
    }

    /// What its braces stand for.
    pub fn choices(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Pattern::as_str)
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.as_str() == "*" || pattern.matches(text))
    }
}

/// Every pattern that the text stands for, up to its end or, in braces, to the next `,` or `}`.
fn sequence(text: &mut Peekable<Chars<'_>>, depth: usize) -> Parsed<Vec<String>> {
    let literal = |character: char| vec![Pattern::escape(&character.to_string())];
    let mut patterns = vec![String::new()];
    while let Some(character) = text.next_if(|&next| depth == 0 || !matches!(next, ',' | '}')) {
        let choices = match character {
            '*' | '?' => vec![character.to_string()],
            '\\' => literal(text.next().ok_or("it ends in a `\\`")?),
            '[' => vec![class(text)?],
            '{' if depth == DEEPEST => return Err("its braces nest too deep"),
            '{' => alternatives(text, depth + 1)?,
            '}' => return Err("a `}` has no `{`"),
            _ => literal(character),
        };
        if patterns.len() * choices.len() > MOST_CHOICES {
            return Err("its braces give too many choices");
        }
        let heads = std::mem::take(&mut patterns);
        for head in heads {
            for (mut pattern, choice) in std::iter::repeat_n(head, choices.len()).zip(&choices) {
                // To the crate, two stars are a part of a path.
                pattern +=
                    if pattern.ends_with('*') { choice.trim_start_matches('*') } else { choice };
                patterns.push(pattern);
            }
        }
    }
    Ok(patterns)
}

/// After a `{`. As in a shell, an alternative may be empty.
fn alternatives(text: &mut Peekable<Chars<'_>>, depth: usize) -> Parsed<Vec<String>> {
    let mut all = Vec::new();
    while all.len() <= MOST_CHOICES {
        all.extend(sequence(text, depth)?);
        if text.next().ok_or("a `{` has no `}`")? == '}' {
            break;
        }
    }
    Ok(all)
}

/// After a `[`. A `]` that comes first is a member.
fn class(text: &mut Peekable<Chars<'_>>) -> Parsed<String> {
    let opening = if text.next_if(|next| matches!(next, '!' | '^')).is_some() { "[!" } else { "[" };
    let mut members: Vec<char> = Vec::new();
    loop {
        match text.next().ok_or("a `[` has no `]`")? {
            ']' if !members.is_empty() => break,
            member => members.push(member),
        }
    }
    let mut rest = &members[..];
    while let [first, others @ ..] = rest {
        rest = match others {
            ['-', last, ..] if first > last => return Err("a range runs backwards"),
            ['-', _, after @ ..] => after,
            _ => others,
        };
    }
    Ok(format!("{opening}{}]", String::from_iter(members)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_globset() {
        let mut random = fastrand::Rng::with_seed(8);
        let pieces =
            ["a", "b", "*", "?", "{", "}", ",", "[a-b]", "[!a]", "[^b]", "[]a]", "\\*", "{a,b*}"];
        let mut matched = 0;
        for _ in 0..1500 {
            let text: String =
                (0..random.usize(1..6)).map(|_| random.choice(pieces).unwrap()).collect();
            let theirs = globset::GlobBuilder::new(&text)
                .backslash_escape(true)
                .empty_alternates(true)
                .build();
            assert_eq!(Glob::new(&text).is_ok(), theirs.is_ok(), "{text}");
            let (Ok(ours), Ok(theirs)) = (Glob::new(&text), theirs) else { continue };
            let theirs = theirs.compile_matcher();
            for _ in 0..20 {
                let name: String = (0..random.usize(1..5))
                    .map(|_| random.choice(['a', 'b', '*', ']']).unwrap())
                    .collect();
                assert_eq!(ours.is_match(&name), theirs.is_match(&name), "{text} on {name}");
                matched += usize::from(ours.is_match(&name));
            }
        }
        assert!(matched > 1000, "{matched}");
    }

    #[test]
    fn an_empty_alternative_stands_for_nothing() {
        let glob = Glob::new("dot{,_avx}").unwrap();
        assert_eq!(Vec::from_iter(glob.choices()), ["dot", "dot_avx"]);
    }

    #[test]
    fn braces_cannot_multiply_without_end() {
        assert!(Glob::new(&"{a,b}".repeat(12)).is_ok());
        assert!(Glob::new(&"{a,b}".repeat(60)).is_err());
        assert!(Glob::new(&"{".repeat(100_000)).is_err());
    }
}
