//! Source lines and inlined frames, wherever the debug information is kept.

use super::*;

#[track_caller]
fn check_inlining(input: &Input) {
    let image = only_image(input);
    let debug = image.debug_info().unwrap();
    let [copy] = &debug.inlined_copies(&NamePattern::new("scaled"))[..] else {
        panic!("not one copy")
    };
    let (start, call) = (copy.ranges[0].start, copy.call.as_ref().unwrap());
    assert_eq!(image.function_containing(start).unwrap().names, ["caller"]);
    let map = debug.source_map().unwrap();
    let frames = map.frames(start);
    let outline =
        frames.iter().map(|f| (f.function.as_deref().unwrap(), f.location.as_ref().unwrap().line));
    assert_eq!(outline.collect::<Vec<_>>(), [("scaled", 6), ("caller", 12)]);
    assert_eq!(frames[1].location.as_ref(), Some(call));
    assert!(call.file.ends_with("/inlined.c"));
    assert_eq!(map.location(address(&image, "first")).unwrap().line, 9);
    assert!(debug.inlined_copies(&NamePattern::new("first")).is_empty());
}

#[test]
fn in_objects_and_linked_files() {
    let shop = Workshop::new();
    for arch in Arch::ALL {
        for compiler in [
            format!("{} -c -ffunction-sections", gcc(arch)),
            format!("{} -c -gdwarf-4 -gz", gcc(arch)),
            format!("{} -shared -fPIC -gz", gcc(arch)),
            format!("{} -c -ffunction-sections", clang(arch)),
            format!("{} -c", apple_clang(arch)),
        ] {
            check_inlining(&shop.build(&format!("{compiler} -O2 -g inlined.c")));
        }
    }
}

#[test]
fn before_and_after_a_large_unit() {
    let shop = Workshop::new();
    let cases = String::from_iter((0..50_000).map(|number| format!("case_{number},")));
    shop.write("large.c", format!("enum {{ {cases} }} large;"));
    for sources in ["inlined.c large.c", "large.c inlined.c"] {
        check_inlining(&shop.build(&format!("gcc -O2 -g -shared -fPIC {sources}")));
    }
}

#[test]
fn in_a_detached_file_of_the_same_build() {
    let shop = Workshop::new();
    shop.run("gcc -O2 -g -shared -fPIC inlined.c -o a.so");
    shop.run("objcopy --only-keep-debug a.so a.debug");
    shop.run("objcopy --strip-debug --add-gnu-debuglink=a.debug a.so");
    check_inlining(&shop.open("a.so"));
    shop.write("a.debug", [shop.read("a.debug"), vec![0]].concat());
    assert!(only_image(&shop.open("a.so")).debug_info().is_none());

    shop.run(&format!("{} -O2 -g -c inlined.c", apple_clang(Arch::Aarch64)));
    let library = shop.build(&format!("{} -dylib inlined.o", apple_linker(Arch::Aarch64)));
    shop.run("dsymutil-19 out");
    check_inlining(&library);
    assert_has(
        &shop.refusal("out.dSYM/Contents/Resources/DWARF/out"),
        "debug information but no code",
    );
}

#[test]
fn an_inlined_function_with_no_symbol_has_its_qualified_name() {
    let shop = Workshop::new();
    shop.write(
        "a.cpp",
        "int g(); namespace ns { static int f() { return g() * 3; } } int h() { return ns::f(); }",
    );
    let input = shop.build("g++ -O2 -g -c a.cpp");
    let image = only_image(&input);
    assert_eq!(image.debug_info().unwrap().inlined_copies(&NamePattern::new("ns::f")).len(), 1);
    assert_has(&image.producer().unwrap(), "GCC");
}
