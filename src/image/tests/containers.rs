//! Archives, thin archives and universal files.

use super::*;

fn labels(shop: &Workshop, input: &Input) -> Vec<String> {
    let folder = format!("{}/", shop.0.path().display());
    input.images().unwrap().iter().map(|image| image.label().replace(&folder, "")).collect()
}

#[test]
fn each_object_of_an_archive_is_an_image() {
    let shop = Workshop::new();
    shop.run("gcc -c references.c inlined.c");
    shop.run("clang-19 -flto -c names.cpp");
    for format in ["gnu", "bsd"] {
        shop.run(&format!(
            "llvm-ar-19 --format={format} rc {format}.a references.o names.o inlined.o"
        ));
        let input = shop.open(&format!("{format}.a"));
        assert_eq!(
            labels(&shop, &input),
            [format!("{format}.a(references.o)"), format!("{format}.a(inlined.o)")]
        );
        let image = &input.images().unwrap()[1];
        assert_has(&image.skipped_members()[0], "(names.o): it is LLVM bitcode");
        let caller = address(image, "caller");
        let in_archive = image.unrelocated_bytes(caller..caller + 4).unwrap();
        assert_eq!(in_archive, &image.code_at(caller).unwrap()[..4]);
    }
    shop.run("llvm-ar-19 rc bitcode.a names.o");
    assert_has(&shop.refusal("bitcode.a"), "bitcode.a(names.o): it is LLVM bitcode");
}

#[test]
fn a_thin_archive_finds_its_members_from_its_own_folder() {
    let shop = Workshop::new();
    shop.run("mkdir lib");
    shop.run("gcc -c inlined.c");
    shop.run("ar rcT lib/thin.a inlined.o");
    let input = shop.open("lib/thin.a");
    assert_eq!(labels(&shop, &input), ["lib/thin.a(../inlined.o)"]);
    assert_eq!(found(&only_image(&input), "caller"), ["caller"]);
    shop.run("rm inlined.o");
    assert_has(&shop.refusal("lib/thin.a"), "thin.a(../inlined.o): cannot read it");
}

#[test]
fn a_universal_file_gives_the_slices_that_can_be_read() {
    let shop = Workshop::new();
    for arch in ["x86_64", "arm64", "i386"] {
        shop.run(&format!("clang-19 --target={arch}-apple-macos -c inlined.c -o {arch}.o"));
        shop.run(&format!("llvm-ar-19 --format=darwin rc {arch}.a {arch}.o"));
    }
    for slices in ["x86_64.o arm64.o i386.o", "-fat64 x86_64.o arm64.o", "x86_64.a arm64.a"] {
        shop.run(&format!("llvm-lipo-19 -create {slices} -output fat"));
        let input = shop.open("fat");
        let images = input.images().unwrap();
        assert_eq!(images.iter().map(Image::arch).collect::<Vec<_>>(), Arch::ALL);
        assert!(images.iter().all(|image| found(image, "caller") == ["caller"]));
    }
    shop.run("llvm-lipo-19 -create i386.o -output old");
    assert_has(&shop.refusal("old"), "32-bit Mach-O");
}
