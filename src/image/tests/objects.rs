//! Objects come out as a real linker would have made them.

use std::fmt::Write;

use super::trace::{check_references, named_outcome, outcome};
use super::*;
use crate::image::{FileKind, Route};

#[test]
fn references_lead_to_their_targets() {
    let shop = Workshop::new();
    for arch in Arch::ALL {
        for compiler in [
            format!("{} -fpic -fcommon", gcc(arch)),
            format!("{} -fno-pic -ffunction-sections -fdata-sections", gcc(arch)),
            format!("{} -fPIC -fno-plt", gcc(arch)),
            format!("{} -fPIC -Wa,--crel,--allow-experimental-crel", clang(arch)),
            format!("{} -fcommon", apple_clang(arch)),
        ] {
            let input = shop.build(&format!("{compiler} -O2 -c references.c"));
            let image = only_image(&input);
            assert_eq!((image.arch(), image.kind()), (arch, FileKind::Object));
            check_references(&image);
            let (import, weak) = (outcome(&image, "to_import"), outcome(&image, "weak_address"));
            assert!(image.is_import(import) && image.code_at(import).is_none());
            assert!(image.is_weak_import(weak) && !image.is_weak_import(import));
            assert_eq!(image.names_at(import + 8), [""; 0]);
        }
    }
}

const X86_64_RELOCATIONS: &str = "
    call far; jne far; lea data+9(%rip), %rax; movl $1, data(%rip); mov $data, %eax
    mov data(,%rax,8), %rax; movabs $far+3, %rax
    .data; data: .quad far, data + 1, far - .; .long far - ., data";

const AARCH64_RELOCATIONS: &str = "
    start: bl far; b far; b.ne far; cbz x0, far; tbz x0, 3, near; ldr x0, data; adr x0, data + 1
    adrp x0, data + 4097; add x0, x0, :lo12:data + 4097; ldrb w0, [x0, :lo12:data + 1]
    ldrh w0, [x0, :lo12:data + 2]; ldr w0, [x0, :lo12:data + 4]; ldr x0, [x0, :lo12:data + 8]
    ldr q0, [x0, :lo12:data + 16]; movz x0, :abs_g3:far; movk x0, :abs_g2_nc:far
    movk x0, :abs_g1_nc:far; movk x0, :abs_g0_nc:far + 2; movz x0, :abs_g1:far
    movz x0, :abs_g1_s:far; movz x0, :prel_g1:far; movk x0, :prel_g0_nc:far
    .section .text.other, \"ax\"; near: b start; adr x0, start; movz x0, :prel_g0:start
    .data; .balign 16; data: .quad far, data + 1, far - .; .long far - ., data";

#[test]
fn relocated_bytes_equal_those_of_lld() {
    let shop = Workshop::new();
    for (arch, source) in [(Arch::X86_64, X86_64_RELOCATIONS), (Arch::Aarch64, AARCH64_RELOCATIONS)]
    {
        let input = shop.assemble(&clang(arch), source);
        let image = only_image(&input);
        let sections: Vec<_> = image.sections.iter().filter(|s| s.index.is_some()).collect();
        let mut script = format!("far = {:#x}; SECTIONS {{", image.imports().next().unwrap().1);
        for section in &sections {
            write!(script, " {0} {1:#x} : {{ *({0}) }}", section.name, section.range.start)
                .unwrap();
        }
        shop.write("script", script + " }");
        shop.run("ld.lld-19 --no-relax -e 0 -T script out -o linked");
        let linked = shop.open("linked");
        let linked = only_image(&linked);
        for section in sections {
            assert_eq!(image.unapplied_relocation(section.range.clone()), None);
            assert_eq!(
                linked.bytes_at(section.range.start),
                Some(&*section.bytes),
                "{arch} {}",
                section.name
            );
        }
    }
}

#[test]
fn macho_differences_and_longer_instructions() {
    let shop = Workshop::new();
    let data = "\n.data\n.quad 0\n_data: .quad 0\nLlocal: .quad 0
        .const\n_distances: .long _f - _distances, _data - _f + 4\n.subsections_via_symbols";
    for (arch, code) in [
        (
            Arch::X86_64,
            "_f: movb $1, _data(%rip)\nmovl $1, _data+8(%rip)\nmovw $1, Lliteral(%rip)\n.literal8\nLliteral: .quad 7",
        ),
        (
            Arch::Aarch64,
            "_f: adrp x0, _data@PAGE+8\nldr q0, [x0, _data@PAGEOFF+8]\nldrh w0, [x0, _data@PAGEOFF+2]",
        ),
    ] {
        let input = shop.assemble(&apple_clang(arch), &format!("{code}{data}"));
        let image = only_image(&input);
        let [f, data, distances] = ["f", "data", "distances"].map(|name| address(&image, name));
        let word = |at| image.constant_at(at, 4).unwrap();
        let after = |base: u64, at| base.wrapping_add_signed((word(at) as i32).into());
        assert_eq!((after(distances, distances), after(f, distances + 4)), (f, data + 4));
        if arch == Arch::X86_64 {
            assert_eq!((after(f + 7, f + 2), after(f + 17, f + 9)), (data, data + 8));
            assert_eq!(image.constant_at(after(f + 26, f + 20), 8), Some(7));
            assert_eq!(image.operand_in(f + 7..f + 17).unwrap().address, data + 8);
        } else {
            assert_eq!(16 * (word(f + 4) >> 10 & 0xfff), (data + 8) & 0xfff);
            assert_eq!(2 * (word(f + 8) >> 10 & 0xfff), (data + 2) & 0xfff);
        }
    }
}

#[test]
fn every_thread_local_and_code_model_is_applied() {
    let shop = Workshop::new();
    shop.write(
        "tls.c",
        "extern __thread int a; static __thread long b; int f(void) { return a + b++; }",
    );
    let mut compilers = vec![];
    for arch in Arch::ALL {
        let other_dialect = if arch == Arch::X86_64 { "gnu2" } else { "trad" };
        compilers.extend([
            format!("{} -fPIC tls.c", gcc(arch)),
            format!("{} -fPIC -mtls-dialect={other_dialect} tls.c", gcc(arch)),
            format!("{} -fno-pic tls.c", gcc(arch)),
            format!("{} -ftls-model=local-exec tls.c", clang(arch)),
            format!("{} tls.c", apple_clang(arch)),
            format!("{} -fno-pic -mcmodel=large references.c", gcc(arch)),
        ]);
    }
    compilers.push(format!("{} -fPIC -mcmodel=large references.c", gcc(Arch::X86_64)));
    compilers.push(format!("{} -fPIC -mcmodel=tiny references.c", gcc(Arch::Aarch64)));
    for compiler in compilers {
        let input = shop.build(&format!("{compiler} -O2 -c"));
        assert_eq!(only_image(&input).unapplied_relocation(0..u64::MAX), None);
    }
}

#[test]
fn unknown_and_overflowing_relocations_are_reported() {
    let shop = Workshop::new();
    let source = "f: mov $far@SIZE, %eax; nop; mov $far, %ax; ret; .section .rodata; n: .byte far";
    let input = shop.assemble(&gcc(Arch::X86_64), source);
    let image = only_image(&input);
    let f = address(&image, "f");
    assert_has(
        &image.unapplied_relocation(f..f + 5).unwrap(),
        "type 32 against far, which is not supported",
    );
    assert_eq!(image.unapplied_relocation(f + 5..f + 6), None);
    assert_has(&image.unapplied_relocation(f + 6..f + 10).unwrap(), "does not fit");
    assert_eq!(image.constant_at(address(&image, "n"), 1), None);
}

#[test]
fn operands_are_symbolic_and_the_original_bytes_remain() {
    let shop = Workshop::new();
    let source = "nop; f: call far; mov far@GOTPCREL(%rip), %rax; movl $1, .Lx+4(%rip); .data; .long 0; .Lx: .quad 0";
    let input = shop.assemble(&gcc(Arch::X86_64), source);
    let image = only_image(&input);
    let f = address(&image, "f");
    let operand = |range| image.operand_in(range).map(|o| (o.name.into_owned(), o.offset, o.route));
    assert_eq!(operand(f - 1..f), None);
    assert_eq!(operand(f..f + 5), Some(("far".into(), 0, Route::Direct)));
    assert_eq!(operand(f + 5..f + 12), Some(("far".into(), 0, Route::Got)));
    assert_eq!(operand(f + 12..f + 22), Some((".data".into(), 8, Route::Direct)));
    assert_eq!(image.unrelocated_bytes(f..f + 5), Some(&[0xe8, 0, 0, 0, 0][..]));
    assert_eq!((image.display_address(f), image.display_address(f + 22)), (1, 23));
    assert_eq!(image.code_at(f + 22), None);
}

#[test]
fn only_pointers_are_constant_in_relro() {
    let shop = Workshop::new();
    let source = "f: ret; .section .data.rel.ro, \"aw\"; a: .quad f, 0, 4096
        .section .data.rel.root, \"aw\"; root: .quad f";
    let input = shop.assemble(&gcc(Arch::X86_64), source);
    let image = only_image(&input);
    let [f, a, root] = ["f", "a", "root"].map(|name| address(&image, name));
    assert_eq!(
        [a, a + 8, a + 16, root].map(|at| image.constant_at(at, 8)),
        [Some(f), None, None, None]
    );
}

#[test]
fn more_sections_than_a_symbol_can_number() {
    let shop = Workshop::new();
    let mut source = String::new();
    for n in 0..66_000 {
        writeln!(source, ".section .text.f{n}, \"ax\"; f{n}: ret").unwrap();
    }
    let input = shop.assemble(&gcc(Arch::X86_64), &(source + ".text; start: jmp f65999"));
    assert_eq!(named_outcome(&only_image(&input), "start"), "f65999");
}
