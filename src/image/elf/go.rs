//! The table of functions that Go's runtime keeps, which stripping leaves in place.
//!
//! Its layout is that of `runtime.pcHeader` and `runtime._func`, since Go 1.18.

use crate::image::Image;
use crate::image::symbols::{Name, Scope, Symbol, SymbolKind};

/// Go 1.18 and Go 1.20.
const MAGICS: [u32; 2] = [0xffff_fff0, 0xffff_fff1];

/// The names' string table, and a symbol for each function, whose name is in the `table`th.
pub(super) fn functions<'data>(
    image: &Image<'data>,
    table: u8,
) -> Option<(&'data [u8], Vec<Symbol>)> {
    let section = image.sections.iter().find(|section| section.name.ends_with(".gopclntab"))?;
    let std::borrow::Cow::Borrowed(bytes) = section.bytes else { return None };
    let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let field = |index: u64| image.initial_pointer_at(section.range.start + 8 * index);
    word(bytes, 0).filter(|magic| MAGICS.contains(magic))?;
    let [count, text, names, functions] = [field(1)?, field(3)?, field(4)?, field(8)?];
    // Later releases leave the start of the code out.
    let own_text = || image.sections.iter().find(|it| it.name == ".text").map(|it| it.range.start);
    let text = Some(text).filter(|&start| start != 0).or_else(own_text)?;
    let (names, functions) = (bytes.get(names as usize..)?, bytes.get(functions as usize..)?);
    let symbol = |row: usize| {
        let address = text.checked_add(word(functions, 8 * row)?.into())?;
        let offset = word(functions, word(functions, 8 * row + 4)? as usize + 4)?;
        let (name, kind) = (Name { table, offset }, SymbolKind::Function);
        Some(Symbol { address, size: 0, name, kind, scope: Scope::Local })
    };
    Some((names, (0..count as usize).map_while(symbol).collect()))
}
