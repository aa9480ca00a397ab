//! Where functions start and end, and what is data among them.

use super::*;

/// Each function's names and size.
fn outline(image: &Image<'_>) -> Vec<String> {
    let functions = image.functions().iter();
    functions.map(|f| format!("{} {}", f.names.join("="), f.range.end - f.range.start)).collect()
}

#[test]
fn hand_written_symbols() {
    let source = "
        .type sized, %function; sized: nop; again: nop; .globl entry; entry: ret; .size sized, . - sized
        .globl bare; bare: nop; inner: nop; ret
        .globl unwound; unwound: .cfi_startproc; ret; .cfi_endproc; nop; nop
        helper: nop; ret
        .type numbers, %object; numbers: .long 1, 2; .size numbers, 8";
    let input = Workshop::new().assemble(&gcc(Arch::Aarch64), source);
    let image = only_image(&input);
    assert_eq!(outline(&image), ["sized 12", "entry 4", "bare 12", "unwound 4", "helper 8"]);
    assert_eq!(image.function_containing(address(&image, "inner")).unwrap().names, ["bare"]);
    assert_eq!(image.function_containing(address(&image, "unwound") + 4), None);
    assert_eq!(describe(&image, address(&image, "inner") + 4), "bare+8");
    assert_eq!(found(&image, "inner"), ["inner"]);
    assert_eq!(found(&image, "*"), ["bare", "entry", "helper", "sized", "unwound"]);
}

#[test]
fn a_jump_table_in_code_is_data() {
    let shop = Workshop::new();
    let macho = "_f: nop\n.data_region jt32\n.long 1, 2\n.end_data_region\nret";
    let elf = shop.assemble(&gcc(Arch::Aarch64), "f: nop; .Ltable: .long 1, 2; ret");
    let object = shop.assemble(&apple_clang(Arch::Aarch64), macho);
    let linked = shop.build(&format!("{} -dylib out", apple_linker(Arch::Aarch64)));
    for input in [elf, object, linked] {
        let image = only_image(&input);
        let f = address(&image, "f");
        assert_eq!(outline(&image), ["f 16"]);
        assert_eq!(image.data_in_code(f..f + 16), std::slice::from_ref(&(f + 4..f + 12)));
        assert!(image.data_in_code(f + 12..f + 16).is_empty());
        assert_eq!(image.constant_at(f + 8, 4), Some(2));
    }
}

#[test]
fn merged_functions_answer_to_both_names() {
    let shop = Workshop::new();
    shop.write("a.c", "int left(int x) { return x * 7; } int right(int x) { return x * 7; }");
    shop.run("clang-19 -O2 -fPIC -ffunction-sections -c a.c");
    let input = shop.build("ld.lld-19 -shared -Bsymbolic --icf=all a.o");
    let image = only_image(&input);
    for name in ["left", "right"] {
        let found = image.find(&NamePattern::new(name)).remove(0);
        assert_eq!(found.name, name);
        assert_eq!(found.function.names, ["left", "right"]);
    }
    assert_eq!(found(&image, "*t"), ["left"]);
}

#[test]
fn the_first_macho_function_is_not_called_ltmp0() {
    let shop = Workshop::new();
    let input = shop.build(&format!("{} -O2 -c inlined.c", apple_clang(Arch::Aarch64)));
    let image = only_image(&input);
    assert_eq!(image.functions()[0].names, ["first"]);
    assert_eq!([found(&image, "first"), found(&image, "_first")], [["first"], ["first"]]);
    assert!(found(&image, "ltmp0").is_empty());
}

#[test]
fn a_function_that_is_only_pointed_to_is_not_part_of_the_one_before() {
    let shop = Workshop::new();
    shop.write(
        "a.c",
        "int use(int); _Noreturn void stop(void);
        int choose(int x) { switch (x) { case 0: return use(7) + 1; case 1: return use(x) * 3;
            case 2: return use(9) - 4; case 3: return use(2) ^ 5; case 4: return use(1) | 8;
            case 5: return 77; case 6: return use(11) / 3; case 7: return use(4) & 6;
            case 8: return use(5) << 2; case 9: return -use(6); case 10: return ~use(8);
            case 11: return use(12) >> 1; } return 0; }
        static int stored(int x) { return x * 5; }
        int (*slot)(int) = stored;
        void end(int x) { use(x); stop(); }
        static int taken(int x) { return x * 9; }
        void *take(void) { return taken; }
        __attribute__((noipa)) int use(int x) { return x; }
        __attribute__((noipa)) void stop(void) { __builtin_trap(); }
        void _start(void) { choose(use(1)); use(take() != 0); end(2); }",
    );
    let flags = "-O2 -fno-toplevel-reorder -fno-reorder-functions -fno-inline -fno-ipa-pure-const \
        -fno-reorder-blocks-and-partition -fno-asynchronous-unwind-tables -fno-unwind-tables -nostdlib";
    for arch in Arch::ALL {
        for form in ["-fPIE -pie", "-fno-pie -static"] {
            let [named, stripped] = ["", "-s"].map(|strip| {
                let input = shop.build(&format!("{} {flags} {form} {strip} a.c", gcc(arch)));
                Vec::from_iter(only_image(&input).function_ranges().iter().map(|it| it.start))
            });
            assert_eq!(stripped, named, "{arch} {form}");
        }
    }
}
