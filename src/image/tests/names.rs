//! Which names a pattern finds.

use super::*;
use crate::image::{cold_part_owner, demangle, find_in};

#[test]
fn cpp_names_match_in_every_spelling() {
    let shop = Workshop::new();
    let cases: &[(&str, &[&str])] = &[
        ("_ZN2ns10overloadedEi", &["ns::overloaded(int)"]),
        ("__ZN2ns10overloadedEi", &["ns::overloaded(int)"]),
        (
            "ns::overloaded",
            &["ns::overloaded(char*)", "ns::overloaded(char, int)", "ns::overloaded(int)"],
        ),
        ("ns::overloaded(char *)", &["ns::overloaded(char*)"]),
        ("ns::overloaded(char,int)", &["ns::overloaded(char, int)"]),
        ("ns::overloaded(*int)", &["ns::overloaded(char, int)", "ns::overloaded(int)"]),
        ("ns::Box::get()", &["ns::Box::get() const"]),
        ("ns::Box::get() const", &["ns::Box::get() const"]),
        ("ns::Box::operator[]", &["ns::Box::operator[](int)"]),
        ("ns::Box::operator*", &["ns::Box::operator*()"]),
        ("ns::Box::operator<", &["ns::Box::operator<(ns::Box const&)"]),
        ("ns::twice", &["int ns::twice<int>(int)", "long ns::twice<long>(long)"]),
        ("ns::twice<long>", &["long ns::twice<long>(long)"]),
        ("ns::twice(long)", &["long ns::twice<long>(long)"]),
        ("int ns::twice<int>(int)", &["int ns::twice<int>(int)"]),
        ("ns::tagged", &["ns::tagged[abi:v2]()"]),
        ("ns::tagged[abi:v2]()", &["ns::tagged[abi:v2]()"]),
        ("concealed", &["(anonymous namespace)::concealed()"]),
        ("*::{get,tagged}", &["ns::Box::get() const", "ns::tagged[abi:v2]()"]),
        ("**::g[d-f]?", &["ns::Box::get() const"]),
        ("*<lon*", &["long ns::twice<long>(long)"]),
        ("ns::Box::operator", &[]),
        ("ns::over", &[]),
        ("overloaded", &[]),
        ("ns", &[]),
        ("", &[]),
    ];
    for compiler in ["g++".to_owned(), apple_clang(Arch::Aarch64)] {
        let input = shop.build(&format!("{compiler} -c names.cpp"));
        let image = only_image(&input);
        for (pattern, expected) in cases {
            assert_eq!(found(&image, pattern), *expected, "{pattern}");
        }
    }
}

#[test]
fn one_rust_name_serves_both_manglings() {
    let shop = Workshop::new();
    shop.write(
        "demo.rs",
        "pub struct Counter(u8);
         impl Counter { #[inline(never)] pub fn bump(&mut self) { self.0 = wide(self.0) } }
         impl Drop for Counter { #[inline(never)] fn drop(&mut self) { self.0 = 0 } }
         #[inline(never)] fn wide<T>(x: T) -> T { x }
         #[inline(never)] pub fn größe() {}",
    );
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        let input = shop.build(&format!("rustc --crate-type lib --emit obj {flags} demo.rs"));
        let image = only_image(&input);
        let drop = "<demo::Counter as core::ops::drop::Drop>::drop";
        for pattern in ["demo::Counter::bump", "demo::wide", "demo::größe", "demo::*::bump", drop]
        {
            let [found] = &image.find(&NamePattern::new(pattern))[..] else {
                panic!("{pattern} {flags}")
            };
            let with_hash = rustc_demangle::demangle(&found.name).to_string();
            for spelling in [&found.name, &with_hash, &demangle(&found.name)] {
                assert_eq!(
                    image.find(&NamePattern::new(spelling)),
                    std::slice::from_ref(found),
                    "{spelling}"
                );
            }
        }
        assert!(found(&image, "bump").is_empty());
    }
}

#[test]
fn copies_stand_in_only_for_a_missing_function() {
    let shop = Workshop::new();
    let names =
        "f f.constprop.0 f.cold g.isra.0 g.constprop.1.isra.0 g.isra.0.cold h.part.0 k.llvm.123";
    let source: String =
        names.split(' ').map(|name| format!(".globl {name}; {name}: ret\n")).collect();
    let input = shop.assemble("gcc", &source);
    let image = only_image(&input);
    assert_eq!(found(&image, "f"), ["f"]);
    assert_eq!(found(&image, "g"), ["g.constprop.1.isra.0", "g.isra.0"]);
    assert_eq!(found(&image, "f*"), ["f", "f.constprop.0"]);
    assert_eq!(found(&image, "f.cold"), ["f.cold"]);
    assert_eq!(found(&image, "k"), ["k"]);
    assert!(found(&image, "h").is_empty() && found(&image, "_f").is_empty());

    let other = shop.assemble("gcc", "g: ret");
    let members = [image, only_image(&other)];
    let found = find_in(&members, &NamePattern::new("g"), crate::image::Copies::Closest);
    assert_eq!(
        found.iter().map(|(index, found)| (*index, &*found.name)).collect::<Vec<_>>(),
        [(1, "g")]
    );
}

#[test]
fn callees_never_match_by_accident() {
    for (pattern, symbol, expected) in [
        ("pread", "pread@GLIBC_2.2.5", true),
        ("pread", "pread64", false),
        ("_exit", "exit", false),
        ("int", "i", false),
        ("work", "work.constprop.0", true),
        ("work", "work.part.0", true),
        ("work", "work.cold", false),
        ("*", "work.cold", true),
        ("f(char*)", "_Z1fci", false),
        ("f(char**, int)", "_Z1fPPci", true),
        ("f", "_Z1fv.resume", false),
        ("f() [clone .cold]", "_Z1fv.cold", true),
        ("f<8>", "_Z1fILj8EEvv", true),
        ("f<8u>", "_Z1fILj8EEvv", true),
        ("f<9>", "_Z1fILj8EEvv", false),
        ("a::f2", "_ZN1a3f2uEv", false),
        ("f(std::istream&)", "_Z1fRSi", true),
        ("std::istream::sync", "_ZNSi4syncEv", true),
        ("operator new*", "_Znwm", true),
        ("*panic*", "_ZN4core9panicking5panic17h0123456789abcdefE", true),
        ("a::{{closure}}", "_ZN1a28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", true),
    ] {
        assert_eq!(NamePattern::new(pattern).matches(symbol), expected, "{pattern} on {symbol}");
    }
}

#[test]
fn suffixes() {
    assert_eq!(cold_part_owner("f.cold.1"), Some("f"));
    assert_eq!(cold_part_owner("f.isra.0.cold"), Some("f.isra.0"));
    assert_eq!([cold_part_owner("f.colder"), cold_part_owner(".cold")], [None, None]);
    assert_eq!(demangle("_Z1f1AIlJEE1BILm8EE"), "f(A<long>, B<8ul>)");
    assert_eq!(demangle("_Z1fi.cold"), "f(int) [clone .cold]");
    assert_eq!(demangle("_ZN1a1f17h0123456789abcdefE.llvm.42"), "a::f");
}

/// The search that spares most symbols their demangling must never lose one.
#[test]
fn every_libstdcxx_function_answers_to_its_own_name() {
    let path = Workshop::new().run("g++ -print-file-name=libstdc++.so");
    let input = Input::open(path.trim().as_ref()).unwrap();
    let image = only_image(&input);
    assert!(image.functions().len() > 3000);
    for symbol in image.functions().iter().filter_map(|function| function.names.first()) {
        assert!(NamePattern::new(&demangle(symbol)).matches(symbol), "{symbol}");
    }
}

#[test]
fn hostile_names_stay_mangled() {
    // Each argument is a pair of the one before, so the text doubles 30 times.
    let mut doubling = "_Z1f1pIiiE".to_owned();
    for digit in "0123456789ABCDEFGHIJKLMNOPQRST".chars() {
        doubling += &format!("S_IS{digit}_S{digit}_E");
    }
    let deep = |prefix: &str, unit: &str| format!("{prefix}{}", unit.repeat(10_000));
    for symbol in [
        doubling,
        deep("_Z1f", "P"),
        deep("_Z", "Z"),
        deep("_Z1fIX", "cl"),
        deep("_Z1f", "I1a"),
        deep("_Z1fI", "Xsr"),
        deep("_R", "Nv"),
    ] {
        assert_eq!(demangle(&symbol), symbol);
    }
}
