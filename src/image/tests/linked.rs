//! Executables and libraries, from each linker.

use super::trace::{check_references, named_outcome, outcome};
use super::*;
use crate::image::FileKind::{Executable, Shared};

/// The compiler, set to link with GNU ld, lld and mold in turn.
fn linkers(shop: &Workshop, arch: Arch) -> [String; 3] {
    ["bfd", "lld", "mold"].map(|linker| {
        // A cross compiler looks for other linkers only under its own prefix.
        let program =
            shop.run(&format!("which ld.{}", if linker == "lld" { "lld-19" } else { linker }));
        if linker != "bfd" {
            shop.run(&format!("ln -sf {} ld.{linker}", program.trim()));
        }
        format!("{} -B. -fuse-ld={linker} -O2", gcc(arch))
    })
}

fn check_links(arch: Arch) {
    let shop = Workshop::new();
    shop.run(&format!("{} -O2 -fPIC -c references.c -o pic.o", gcc(arch)));
    shop.run(&format!("{} -O2 -fno-pic -c references.c -o fixed.o", gcc(arch)));
    for linker in linkers(&shop, arch) {
        for (flags, kind) in [
            ("-shared pic.o", Shared),
            ("-shared -Wl,-z,now pic.o", Shared),
            ("-pie pic.o", Executable),
            ("-no-pie fixed.o", Executable),
            ("-static pic.o", Executable),
        ] {
            let input = shop.build(&format!("{linker} {flags}"));
            let image = only_image(&input);
            assert_eq!(image.kind(), kind);
            check_references(&image);
            assert!(image.functions().iter().all(|function| !image.is_stub(function.range.start)));
        }
    }
}

#[test]
fn x86_64_references_survive_every_link() {
    check_links(Arch::X86_64);
}

#[test]
fn aarch64_references_survive_every_link() {
    check_links(Arch::Aarch64);
}

#[test]
fn packed_and_unsorted_relocations_and_branch_protection() {
    let shop = Workshop::new();
    let [gnu, lld, _] = linkers(&shop, Arch::X86_64);
    for linker in [
        format!("{lld} -Wl,--pack-dyn-relocs=relr"),
        format!("{gnu} -Wl,-z,nocombreloc"),
        format!("{gnu} -fcf-protection -Wl,-z,ibtplt"),
    ] {
        check_references(&only_image(&shop.build(&format!("{linker} -fPIC -shared references.c"))));
    }
}

#[test]
fn unread_relocations_leave_their_memory_unknown() {
    let shop = Workshop::new();
    let [_, lld, _] = linkers(&shop, Arch::X86_64);
    let input =
        shop.build(&format!("{lld} -Wl,--pack-dyn-relocs=android -fPIC -shared references.c"));
    let image = only_image(&input);
    assert_eq!(image.initial_pointer_at(address(&image, "fixed_pointers")), None);
    assert_eq!(named_outcome(&image, "to_import"), "getppid");
}

#[test]
fn macho_references_survive_every_link() {
    let shop = Workshop::new();
    for arch in Arch::ALL {
        shop.run(&format!("{} -O2 -c references.c -o a.o", apple_clang(arch)));
        for flags in
            ["-dylib -no_fixup_chains", "-dylib -fixup_chains", "-no_fixup_chains", "-fixup_chains"]
        {
            let input = shop.build(&format!("{} {flags} a.o", apple_linker(arch)));
            let image = only_image(&input);
            check_references(&image);
            assert!(image.is_weak_import(outcome(&image, "weak_address")));
        }
    }
}

#[test]
fn an_ifunc_leads_to_an_address_with_its_name_and_no_code() {
    let shop = Workshop::new();
    shop.write(
        "ifunc.c",
        "static int one(void) { return 1; } static void *pick(void) { return one; }
         int chosen(void) __attribute__((ifunc(\"pick\"))); int (*volatile taken)(void) = chosen;
         int user(void) { return chosen(); } int main(void) { return 0; }",
    );
    for arch in Arch::ALL {
        for linker in linkers(&shop, arch) {
            for flags in ["-c", "-static", "-shared -fPIC", "-no-pie -fno-pic"] {
                let input = shop.build(&format!("{linker} {flags} ifunc.c"));
                let image = only_image(&input);
                let target = outcome(&image, "user");
                assert!(
                    image.names_at(target).contains(&"chosen".to_owned()),
                    "{:?}",
                    image.names_at(target)
                );
                assert_eq!(image.code_at(target), None);
                assert_eq!(image.ifunc_resolver(target), Some(address(&image, "pick")));
                assert_eq!(image.constant_at(address(&image, "taken"), 8), None);
            }
        }
    }
}

#[test]
fn stripped_files_keep_exports_imports_and_extents() {
    let shop = Workshop::new();
    for arch in Arch::ALL {
        shop.run(&format!("{} -O2 -c references.c -o a.o", apple_clang(arch)));
        let elf = format!("{} -O2 -fPIC -shared references.c", gcc(arch));
        for (link, strip) in [
            (elf.clone(), "--strip-all"),
            (format!("{elf} -Wl,--no-eh-frame-hdr"), "--strip-all"),
            (elf, "--strip-sections"),
            (format!("{} -dylib a.o", apple_linker(arch)), "--strip-all"),
        ] {
            let whole = shop.build(&link);
            let whole = only_image(&whole);
            let helper = whole.function_containing(address(&whole, "private_helper")).unwrap();
            let input = shop.build(&format!("llvm-strip-19 {strip} out"));
            let image = only_image(&input);
            assert!(image.is_stripped && !whole.is_stripped);
            assert_eq!(found(&image, "to_import"), ["to_import"]);
            assert_eq!(image.exported("defined"), Some(address(&whole, "defined")));
            let slot = image.constant_at(address(&image, "fixed_pointers"), 8).unwrap();
            assert_eq!(image.names_at(slot), ["getppid"]);

            let start = format!("{:#x}", helper.range.start);
            let unnamed = image.find(&NamePattern::new(&start)).remove(0);
            assert_eq!((unnamed.name, &unnamed.function.range), (start, &helper.range));
            assert!(
                unnamed.function.names.is_empty() && image.functions().contains(&unnamed.function)
            );
        }
    }
}

#[test]
fn text_relocations_are_not_final() {
    let shop = Workshop::new();
    shop.write("a.s", "f: movabs $far, %rax; ret\n");
    let input = shop.build(&format!("{} -shared -nostdlib -Wl,-z,notext a.s", gcc(Arch::X86_64)));
    let image = only_image(&input);
    let f = address(&image, "f");
    assert_has(&image.unapplied_relocation(f..f + 10).unwrap(), "text relocation");
    assert_eq!(image.unapplied_relocation(f + 10..f + 11), None);
}

#[test]
fn copied_data_is_not_constant() {
    let shop = Workshop::new();
    shop.write("library.c", "const long shared_number = 5;");
    shop.write(
        "main.c",
        "extern const long shared_number; int main(void) { return shared_number; }",
    );
    let gcc = gcc(Arch::X86_64);
    shop.run(&format!("{gcc} -shared -fPIC library.c -Wl,-soname,libn.so.1 -o libn.so"));
    let input =
        shop.build(&format!("{gcc} -fno-pic -no-pie main.c libn.so -Wl,-rpath,$ORIGIN:/opt"));
    let image = only_image(&input);
    assert_eq!(image.constant_at(address(&image, "shared_number"), 8), None);
    assert_eq!(image.libraries().needed[0], "libn.so.1");
    assert_eq!(image.libraries().search_paths, ["$ORIGIN", "/opt"]);
    assert_eq!(only_image(&shop.open("libn.so")).libraries().soname.as_deref(), Some("libn.so.1"));
}

#[test]
fn the_default_version_is_the_export() {
    let shop = Workshop::new();
    shop.write("map", "V1 { global: f; local: *; }; V2 { global: f; } V1;");
    shop.write(
        "a.c",
        "__attribute__((symver(\"f@V1\"))) int old(void) { return 1; }
         __attribute__((symver(\"f@@V2\"))) int new(void) { return 2; }",
    );
    let input = shop.build("gcc -shared -fPIC -Wl,--version-script=map a.c");
    let image = only_image(&input);
    assert_eq!((image.exported("f"), image.exported("new")), (Some(address(&image, "new")), None));
    assert_eq!(found(&image, "f@@V2"), ["f", "f"]);
}

#[test]
fn thread_local_variables_are_named() {
    let shop = Workshop::new();
    shop.write("a.c", "__thread long own[2] = {1}; long main(void) { return own[0]; }");
    for (arch, offset) in [(Arch::X86_64, -8), (Arch::Aarch64, 24)] {
        let input = shop.build(&format!("{} -w a.c", gcc(arch)));
        let image = only_image(&input);
        assert_eq!(describe(&image, image.thread_local_at(offset).unwrap()), "own+8");

        let input =
            shop.build(&format!("{} -w -shared -fPIC -ftls-model=initial-exec a.c", gcc(arch)));
        let image = only_image(&input);
        let got = image.sections.iter().find(|section| section.name == ".got").unwrap();
        let slot = got
            .range
            .clone()
            .step_by(8)
            .find(|slot| image.thread_local_of_slot(*slot).is_some())
            .unwrap();
        assert_eq!(describe(&image, image.thread_local_of_slot(slot).unwrap()), "own");
        assert_eq!(image.constant_at(slot, 8), None);
    }
}
