//! For `--describe`: each instruction's traits as a note, and the function's summary above it.

use super::{Listing, readable_name};
use crate::analysis::{Program, Summary};
use crate::base::order::Order;
use crate::base::text::count;
use crate::image::Function;

impl Listing {
    pub fn describe(&mut self, program: &Program<'_>, function: &Function) {
        for (index, line) in self.lines.iter().enumerate().filter(|(_, line)| line.is_instruction())
        {
            let traits = program.code.instruction_at(line.address).map(|it| it.description());
            self.notes
                .extend(traits.ok().filter(|text| !text.is_empty()).map(|text| (index, text)));
        }
        self.notes.order_by_key(|&(index, _)| index);
        self.headings
            .insert(0, (0, in_words(program, &program.summary_with_exact_stack(function))));
    }
}

/// `returns; stack 24 bytes; hands out compare; executes float divide; needs avx`.
fn in_words(program: &Program<'_>, summary: &Summary) -> String {
    let name = |&address: &u64| match program.image.names_at(address).first() {
        Some(symbol) => readable_name(symbol),
        None => format!("{:#x}", program.image.display_address(address)),
    };
    let returns = match summary.returns {
        Some(true) => "returns",
        Some(false) => "never returns",
        None => "may return",
    };
    let stack = summary.stack.map_or("unknown".to_owned(), |bytes| count(bytes as usize, "byte"));
    let lists = [
        (
            "hands out",
            Vec::from_iter(summary.hands_out.iter().map(|(address, _)| name(address))).join(", "),
        ),
        ("executes", Vec::from_iter(summary.classes.names()).join(" ")),
        ("needs", Vec::from_iter(summary.features.iter().map(|it| &**it)).join(" ")),
    ];
    let mut parts = vec![returns.to_owned(), format!("stack {stack}")];
    parts.extend(
        lists.iter().filter(|it| !it.1.is_empty()).map(|(what, list)| format!("{what} {list}")),
    );
    parts.extend(summary.gap.as_ref().map(|_| "not all of it can be followed".to_owned()));
    parts.join("; ")
}
