//! A listing's instructions and loops as JSON.

use serde::Serialize;

use super::render::notes_at;
use super::{Listing, Overview, contents};
use crate::image::Image;
use crate::machine::Kind;

#[derive(Serialize)]
pub(crate) struct Details<'a> {
    summary: Overview,
    instructions: Vec<InstructionRecord<'a>>,
    loops: Vec<LoopRecord>,
}

#[derive(Serialize)]
struct InstructionRecord<'a> {
    address: u64,
    size: u8,
    bytes: String,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    mnemonic: &'a str,
    operands: String,
    /// The label or symbol among its operands.
    #[serde(skip_serializing_if = "str::is_empty")]
    target: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    comment: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<&'a str>,
    /// The lines that the text form shows above it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    headings: Vec<&'a str>,
}

#[derive(Serialize)]
struct LoopRecord {
    header: u64,
    instructions: usize,
    bytes: usize,
    /// `None` for a scalar loop.
    vector_bits: Option<u16>,
    /// Each from its first address to just past its last.
    ranges: Vec<[u64; 2]>,
}

impl Listing {
    /// `image` is the one that it was made from.
    pub fn details<'a>(&'a self, image: &Image<'_>) -> Details<'a> {
        let texts = |all: &'a [(usize, String)], index| -> Vec<&str> {
            notes_at(all, index).iter().map(|(_, text)| text.as_str()).collect()
        };
        let shown = self.lines.iter().enumerate().filter(|(_, line)| self.is_kept(line));
        let instructions = shown.map(|(index, line)| {
            let tokens = self.tokens(line);
            let bytes = image.unrelocated_bytes(line.address..line.address + u64::from(line.size));
            InstructionRecord {
                address: line.shown_address,
                size: line.size,
                bytes: contents::hex(bytes.unwrap_or_default()),
                kind: match line.kind {
                    Kind::Instruction => "instruction",
                    Kind::Padding => "padding",
                    Kind::Undecodable => "undecodable",
                    Kind::Data => "data",
                },
                label: (line.label > 0).then(|| format!(".L{}", line.label)),
                mnemonic: tokens.mnemonic,
                operands: tokens.operands(),
                target: tokens.name,
                comment: tokens.comment,
                notes: texts(&self.notes, index),
                headings: texts(&self.headings, index),
            }
        });
        let loops = self.loops.iter().enumerate().map(|(index, found)| {
            let (instructions, bytes) = self.loop_size(found);
            let ranges = found.runs.iter().map(|run| {
                let (first, last) = (&self.lines[run.start], &self.lines[run.end - 1]);
                [first.shown_address, last.shown_address + u64::from(last.size)]
            });
            let header = self.lines[found.header].shown_address;
            let vector_bits = self.vector_bits.get(index).copied().flatten();
            LoopRecord { header, instructions, bytes, vector_bits, ranges: ranges.collect() }
        });
        Details {
            summary: self.overview(image),
            instructions: instructions.collect(),
            loops: loops.collect(),
        }
    }
}
