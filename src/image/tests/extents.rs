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
fn a_function_after_a_table_can_be_named_by_its_start() {
    let source = ".type f, @function; f: ret; .size f, 1
        .byte 0xff, 0x24, 0xc8  # jmp [rax + 8 * rcx]
        .byte 0x31, 0xc0, 0xc3, 0xc3  # xor eax, eax; ret; ret";
    let input = Workshop::new().assemble(&gcc(Arch::X86_64), source);
    let image = only_image(&input);
    let start = address(&image, "f") + 4;
    assert_eq!(image.function_containing(start).unwrap().range.start, start - 3);
    assert_eq!(image.function_starting_at(start).unwrap().range, start..start + 3);
}
