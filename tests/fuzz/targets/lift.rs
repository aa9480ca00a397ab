//! Any bytes as a function of each architecture, from lifting to its proofs.

#![no_main]

use object::write::{Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SymbolFlags, SymbolKind, SymbolScope,
    elf,
};

const CALLEES: [&str; 3] = ["work", "memcpy", "abort"];

libfuzzer_sys::fuzz_target!(|code: &[u8]| {
    for architecture in [Architecture::X86_64, Architecture::Aarch64] {
        asmgate::fuzz::file(&wrap(architecture, code));
    }
});

/// An object in which a call by a displacement of 0, 1 or 2 goes to that one of `CALLEES`.
fn wrap(architecture: Architecture, code: &[u8]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    let text = object.section_id(StandardSection::Text);
    object.append_section_data(text, code, 4);
    object.add_symbol(symbol("subject", SymbolSection::Section(text), code.len()));
    let callees = CALLEES.map(|name| object.add_symbol(symbol(name, SymbolSection::Undefined, 0)));
    for at in 0..code.len() {
        let (callee, field, r_type, addend) = match (architecture, &code[at..]) {
            (Architecture::X86_64, &[0xe8, callee @ 0..=2, 0, 0, 0, ..]) => {
                (callee, at + 1, elf::R_X86_64_PLT32, -4)
            }
            (Architecture::Aarch64, &[callee @ 0..=2, 0, 0, 0x94, ..]) if at % 4 == 0 => {
                (callee, at, elf::R_AARCH64_CALL26, 0)
            }
            _ => continue,
        };
        let (symbol, flags) = (callees[usize::from(callee)], RelocationFlags::Elf { r_type });
        let relocation = Relocation { offset: field as u64, symbol, addend, flags };
        object.add_relocation(text, relocation).expect("ELF takes any relocation");
    }
    object.write().expect("the object is well formed")
}

fn symbol(name: &str, section: SymbolSection, size: usize) -> Symbol {
    Symbol {
        name: name.into(),
        value: 0,
        size: size as u64,
        kind: SymbolKind::Text,
        scope: SymbolScope::Dynamic,
        weak: false,
        section,
        flags: SymbolFlags::None,
    }
}
