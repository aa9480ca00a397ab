//! What capstone has said of each encoding, so that one thread's question spares the others'.

use std::sync::OnceLock;

use super::Meaning;
use super::decoder::Encoding;
use super::instruction::Form;
use super::text::TextBuf;
use crate::base::arch::Arch;
use crate::base::prefetch::prefetch;

/// An encoding has one place, which the first to come to it keeps.
const PLACES: usize = 1 << 14;

pub(super) struct Answers(Box<[OnceLock<Answer>]>);

struct Answer {
    bytes: [u8; 16],
    meaning: Meaning,
    text: TextBuf,
}

impl Answers {
    pub fn of(arch: Arch) -> &'static Answers {
        static ALL: [OnceLock<Answers>; Arch::ALL.len()] =
            [const { OnceLock::new() }; Arch::ALL.len()];
        ALL[arch as usize].get_or_init(|| Answers((0..PLACES).map(|_| OnceLock::new()).collect()))
    }

    fn place(&self, encoding: &Encoding) -> &OnceLock<Answer> {
        &self.0[(encoding.hash >> (u64::BITS - PLACES.ilog2())) as usize]
    }

    pub fn prefetch(&self, encoding: &Encoding) {
        prefetch(self.place(encoding), size_of::<OnceLock<Answer>>());
    }

    pub fn get(&self, arch: Arch, encoding: &Encoding) -> Option<Form> {
        let answer = self
            .place(encoding)
            .get()
            .filter(|answer| answer.bytes == encoding.key.to_le_bytes())?;
        Some(Form::new(arch, encoding.key, answer.meaning, answer.text.clone()))
    }

    pub fn offer(&self, encoding: &Encoding, form: &Form) {
        let answer =
            || Answer { bytes: form.bytes, meaning: form.meaning, text: form.text.clone() };
        self.place(encoding).get_or_init(answer);
    }
}
