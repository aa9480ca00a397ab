//! What is said of a function that is not there.

use super::*;
use crate::image::explain_missing;

fn explanation(input: &Input, pattern: &str) -> String {
    let (images, pattern) = (input.images().unwrap(), NamePattern::new(pattern));
    assert!(images.iter().all(|image| image.find(&pattern).is_empty()));
    explain_missing(&images, &pattern)
}

#[test]
fn near_names_are_offered() {
    let shop = Workshop::new();
    let input = shop.build("g++ -c names.cpp");
    assert_has(&explanation(&input, "ns::taged"), "the nearest name is `ns::tagged[abi:v2]()`");
    assert_has(&explanation(&input, "get"), "write `ns::Box::get`");
    assert_has(&explanation(&input, "ns::overloaded(long)"), "`ns::overloaded(int)`");
    assert_has(&explanation(&input, "zzz"), "the functions there are");

    let path = shop.run("g++ -print-file-name=libstdc++.so");
    let large = Input::open(path.trim().as_ref()).unwrap();
    assert_has(
        &explanation(&large, "std::thread::hardware_concurency"),
        "`std::thread::hardware_concurrency()`",
    );
}

#[test]
fn each_cause_has_its_remedy() {
    let shop = Workshop::new();
    for (build, pattern, cause, remedy) in [
        ("gcc -O2 -g -c inlined.c", "scaled", "exists only inlined, in `caller`", "noinline"),
        ("gcc -O2 -c inlined.c", "scaled", "probably inlined, merged", "noinline"),
        ("gcc -O2 -c inlined.c", "source", "does not define it", "the file that defines it"),
        ("gcc -O2 -c references.c", "numbers", "name of data", "name a function"),
        ("gcc -O2 -s references.c", "to_import", "stripped", "before stripping"),
    ] {
        let text = explanation(&shop.build(build), pattern);
        assert_has(&text, cause);
        assert_has(text.split_once("\nhelp: ").unwrap().1, remedy);
    }
    assert_has(
        &explanation(&shop.assemble("gcc", "f.part.0: ret"), "f"),
        "split the rest off as `f.part.0`",
    );

    shop.run("gcc -flto -c inlined.c");
    shop.run("gcc -c references.c");
    shop.run("ar rc mixed.a inlined.o references.o");
    assert_has(&explanation(&shop.open("mixed.a"), "caller"), "-ffat-lto-objects");
}

#[test]
fn an_rlib_with_no_code_speaks_of_inlining() {
    let shop = Workshop::new();
    shop.write("small.rs", "pub fn add(a: u64, b: u64) -> u64 { a ^ b }");
    let text = explanation(&shop.build("rustc -O --crate-type rlib small.rs"), "small::add");
    assert_has(&text, "no machine code at all");
    assert_has(&text, "inlining");
    assert_has(&text, "#[inline(never)]");
}
