//! The folders of `src/` form a pipeline: each uses only those before it.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// As the first table of the architecture page lists them.
fn pipeline() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with('|'))
        .take_while(|line| line.starts_with('|'));
    table.filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0.to_owned())).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(folder.to_str().unwrap()));
    glob::glob(&pattern).unwrap().map(Result::unwrap).collect()
}

/// The first word of each path in `source` that starts at the crate's root. A module that lies
/// `depth` below the root gets there by as many `super`s.
fn used(source: &str, depth: usize) -> Vec<&str> {
    let starts = ["crate::".to_owned(), "super::".repeat(depth)];
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let mut used = Vec::new();
    for line in code {
        // In an inline module of tests, `super` is the file's own module.
        for start in starts.iter().take(if line.starts_with("    use super") { 1 } else { 2 }) {
            let rests = line.split(start.as_str()).skip(1);
            used.extend(rests.map(|rest| {
                rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
            }));
        }
    }
    used
}

#[test]
fn the_page_lists_every_folder() {
    let entries = fs::read_dir(root().join("src")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut found = Vec::from_iter(entries.map(|name| name.into_string().unwrap()));
    found.retain(|name| !["lib.rs", "main.rs", "bin"].contains(&name.as_str()));
    let mut listed = pipeline();
    found.sort();
    listed.sort();
    assert_eq!(found, listed);
}

#[test]
fn no_folder_uses_a_later_one() {
    let pipeline = pipeline();
    for (place, name) in pipeline.iter().enumerate() {
        let src = root().join("src");
        for path in sources(&src.join(name)) {
            let depth = path.strip_prefix(&src).unwrap().components().count()
                - usize::from(path.ends_with("mod.rs"));
            for other in used(&fs::read_to_string(&path).unwrap(), depth) {
                assert!(
                    pipeline[..=place].iter().any(|it| it == other),
                    "{} uses `{other}`",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn every_way_to_the_root_is_seen() {
    let source =
        "use crate::cli::x;\nuse crate::{run};\nfn f() { super::super::view::g(super::h) }";
    assert_eq!(used(source, 2), ["cli", "", "view"]);
}

#[test]
fn only_listings_read_an_instruction_as_text() {
    for folder in ["flow", "analysis", "checks"] {
        for path in sources(&root().join("src").join(folder)) {
            let source = fs::read_to_string(&path).unwrap();
            assert!(
                !source.contains("Syntax") && !source.contains("parse_number"),
                "{}",
                path.display()
            );
        }
    }
}
