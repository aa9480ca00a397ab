//! What the targets in `tests/fuzz` call. It exists only in a fuzzing build.

use std::hint::black_box;

use crate::analysis::Program;
use crate::base::error::Error;
use crate::base::files;
use crate::base::style;
use crate::base::text;
use crate::checks::contract::{self, Fold, Nesting, Rules, Scope};
use crate::checks::prove;
use crate::checks::report::{Evidence, Outcome};
use crate::image::{self, Function, Image, Input, NamePattern};

/// Loads `bytes`, and proves contracts with every key on its first few functions.
pub fn file(bytes: &[u8]) {
    let input = Input::from_bytes("input", bytes.to_vec());
    let images = match input.images() {
        Ok(images) => images,
        Err(error) => return assert_printable(&Error::from(error).to_string()),
    };
    black_box(image::explain_missing(&images, &NamePattern::new("missing")));
    for image in images.iter().take(4) {
        black_box(image.find(&NamePattern::new("*loop*")));
        image.functions().iter().take(4).for_each(|function| check(image, function));
    }
}

fn check(image: &Image<'_>, function: &Function) {
    let program = Program::new(image);
    let symbol = function.names.first().map_or("", String::as_str);
    for rules in rules() {
        let proof = prove::prove(&program, function, &rules);
        assert!(!proof.checks.is_empty(), "a contract must not pass with nothing checked");
        let outcome = Outcome::new(&program, function, symbol, proof, Evidence::Failures);
        assert_printable(&style::strip(&outcome.render()));
    }
}

fn rules() -> [Rules; 3] {
    let one = |name: &str| vec![name.to_owned()];
    [
        Rules {
            calls: one("work"),
            fold: vec![Fold::Result, Fold::Observed],
            forbid: one("*div*"),
            max_instructions: Some(20),
            ..Rules::default()
        },
        Rules {
            calls: one("memcpy"),
            fold: vec![Fold::Memory],
            nesting: Nesting::Inner,
            forbid_calls: one("*"),
            scope: Scope::Loop,
            ..Rules::default()
        },
        Rules {
            always_calls: one("syscall:getpid"),
            loads: Some(1),
            stores: Some(2),
            executes: one("add*"),
            vectorized: Some(64),
            contains: one("class:divide"),
            forbid_calls: vec!["class:panic".to_owned(), "class:allocate".to_owned()],
            max_stack: Some(256),
            ..Rules::default()
        },
    ]
}

/// Reads `bytes` as a contracts file, and renders any mistake in it.
pub fn contracts(bytes: &[u8]) {
    match files::decode(bytes).map(|text| contract::parse("asmgate.toml", &text)) {
        Some(Ok(contracts)) => {
            assert!(!contracts.is_empty());
            for contract in contracts {
                assert_ne!(contract.rules, Rules::default());
                black_box(NamePattern::new(&contract.function).matches("_ZN1a1bEv"));
            }
        }
        Some(Err(error)) => assert_printable(&error.to_string()),
        None => {}
    }
}

fn assert_printable(message: &str) {
    assert!(!message.chars().any(|c| c != '\n' && text::is_unsafe(c)), "{message:?}");
}
