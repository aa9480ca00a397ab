//! The one decoded instruction, which listings, proofs and `audit` share.

use std::cell::OnceCell;
use std::hint::black_box;
use std::ops::Deref;
use std::rc::Rc;

use super::builder::Builder;
use super::ir::{Effect, Flow, Operand};
use super::text::{Syntax, Text, TextBuf};
use super::{
    Class, Decoded, Feature, FlowKind, Kind, Lanes, Meaning, Probe, Target, Traits, decoder,
};
use crate::base::arch::Arch;

/// An instruction at an address. It is cheap to copy, as all with its encoding share the rest.
#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub address: u64,
    /// The address that it names relative to itself.
    pub target: Option<u64>,
    pub(super) form: Rc<Form>,
    /// The form has it too, but a sweep that waited for each form would go at the speed of memory.
    pub(super) size: u8,
}

/// What an encoding is, wherever it lies.
#[derive(Debug)]
// What every reader wants comes first, within one line of the cache.
#[repr(C)]
pub(super) struct Form {
    /// With any relative field zeroed. The last byte is the size.
    pub bytes: [u8; 16],
    pub meaning: Meaning,
    pub arch: Arch,
    pub text: TextBuf,
    pub details: OnceCell<Box<Details>>,
    /// An encoding that differs only in a number, and has the same traits and features.
    pub twin: Option<Rc<Form>>,
}

impl Form {
    /// `key` is its [`Encoding`](decoder::Encoding)'s.
    #[inline]
    pub fn new(arch: Arch, key: u128, meaning: Meaning, text: TextBuf) -> Form {
        Form { meaning, text, bytes: key.to_le_bytes(), arch, details: OnceCell::new(), twin: None }
    }
}

/// What few readers want, and so is worked out only when one asks.
#[derive(Debug, Default)]
pub(super) struct Details {
    traits: OnceCell<Traits>,
    features: OnceCell<Option<Vec<Feature>>>,
    att: OnceCell<Option<Box<TextBuf>>>,
    /// Only for an encoding that names no address, or only where it goes.
    lifted: OnceCell<(Rc<[Effect]>, Flow)>,
}

impl Instruction {
    pub(super) fn new(address: u64, target: Option<u64>, form: Rc<Form>) -> Instruction {
        Instruction { address, target, size: form.bytes[15], form }
    }

    #[inline]
    pub fn size(&self) -> u8 {
        self.size
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.size().into())
    }

    #[inline]
    pub fn meaning(&self) -> &Meaning {
        &self.form.meaning
    }

    /// Whether it is a filler that assemblers use for alignment.
    #[inline]
    pub fn is_padding(&self) -> bool {
        self.meaning().kind == Kind::Padding
    }

    /// In Intel syntax on x86, with any prefix: `rep movsb`. Empty if it is undecodable.
    pub fn mnemonic(&self) -> &str {
        match self.meaning().kind {
            Kind::Instruction | Kind::Padding => self.form.text.borrow().mnemonic(),
            Kind::Undecodable | Kind::Data => "",
        }
    }

    /// For printing. Nothing outside `machine` reads a meaning back out of it.
    #[inline(always)]
    pub fn text(&self, syntax: Syntax) -> Text<'_> {
        self.text_in(syntax).borrow()
    }

    /// Adds the head of its text to `out`, and returns the length of the mnemonic.
    #[inline(always)]
    pub fn push_head(&self, syntax: Syntax, out: &mut String) -> usize {
        self.text_in(syntax).push_head(out)
    }

    #[inline(always)]
    fn text_in(&self, syntax: Syntax) -> &TextBuf {
        match syntax {
            Syntax::Intel => &self.form.text,
            Syntax::Att => self.att_text(),
        }
    }

    fn att_text(&self) -> &TextBuf {
        let att = self.details().att.get_or_init(|| decoder::in_att_syntax(self).map(Box::new));
        att.as_deref().unwrap_or(&self.form.text)
    }

    pub fn traits(&self) -> &Traits {
        let describe = || {
            let decoded = self.decoded();
            let mut traits = (Target::of(self.form.arch).traits)(&decoded);
            let flow = self.meaning().flow;
            let is_direct = self.target.is_some() && self.meaning().memory.is_none();
            traits.classes.add_if(flow == FlowKind::Branch, Class::Branch);
            let can_choose = matches!(flow, FlowKind::Jump | FlowKind::Call);
            traits.classes.add_if(can_choose && !is_direct, Class::Indirect);
            traits
        };
        self.shared_details().traits.get_or_init(describe)
    }

    /// Those of its traits. For most scalar code this answers without working them out.
    #[inline]
    pub fn lanes(&self) -> Option<Lanes> {
        let Meaning { names_vector, kind, .. } = *self.meaning();
        (names_vector && kind == Kind::Instruction).then(|| self.traits().lanes)?
    }

    /// What it needs beyond x86-64 or armv8-a. `None` if that is not known.
    pub fn features(&self) -> Option<&[Feature]> {
        let is_basic = (Target::of(self.form.arch).is_basic)(self.bytes());
        match self.meaning().kind {
            Kind::Instruction | Kind::Padding if is_basic => Some(&[]),
            _ => {
                let find = || (Target::of(self.form.arch).features)(&self.decoded());
                self.shared_details().features.get_or_init(find).as_deref()
            }
        }
    }

    /// Its traits and features, in words.
    pub fn description(&self) -> String {
        self.traits().describe(self.features())
    }

    pub fn probe(&self) -> Option<Probe> {
        (Target::of(self.form.arch).probe)(self.bytes())
    }

    pub fn is(&self, class: Class) -> bool {
        self.traits().classes.contains(class)
    }

    /// What it does. `None` if it is undecodable.
    pub fn lift(&self) -> Option<Lifted> {
        if !matches!(self.meaning().kind, Kind::Instruction | Kind::Padding) {
            return None;
        }
        let lift = || {
            let ir = Builder::new();
            (Target::of(self.form.arch).lift)(&self.decoded(), &ir);
            let (effects, flow) = ir.finish();
            (effects.into(), flow)
        };
        let only_goes = self.meaning().flow.has_destination() && self.meaning().memory.is_none();
        let (effects, mut flow) = match self.target {
            Some(_) if !only_goes => lift(),
            _ => self.details().lifted.get_or_init(lift).clone(),
        };
        if let Flow::Branch { target, .. }
        | Flow::Jump(Operand::Const(target))
        | Flow::Call(Operand::Const(target)) = &mut flow
        {
            *target = self.target.filter(|_| only_goes).unwrap_or(*target);
        }
        Some(Lifted { instruction: self.clone(), effects, flow })
    }

    /// Brings its effects and traits, if it has them yet, into the processor's cache. Asking this of
    /// many instructions in a row waits for memory once, where using them would wait for each.
    #[inline]
    pub fn fetch_details(&self) {
        let lifted = self.form.details.get().and_then(|details| details.lifted.get());
        let shared = self.form.twin.as_ref().unwrap_or(&self.form).details.get();
        black_box(
            lifted.map(|(effects, _)| {
                (Rc::strong_count(effects), effects.last().map(Effect::output))
            }),
        );
        black_box(shared.map(|details| details.traits.get().is_some()));
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.form.bytes[..self.size().into()]
    }

    fn details(&self) -> &Details {
        self.form.details.get_or_init(Box::default)
    }

    fn shared_details(&self) -> &Details {
        let mut form = &self.form;
        while let Some(twin) = &form.twin {
            form = twin;
        }
        form.details.get_or_init(Box::default)
    }

    fn decoded(&self) -> Decoded<'_> {
        Decoded {
            bytes: self.bytes(),
            mnemonic: self.mnemonic(),
            operands: self.form.text.operands(),
            target: self.target,
        }
    }
}

/// An instruction with what it does. Addresses relative to it come out as constants.
#[derive(Clone, Debug)]
pub(crate) struct Lifted {
    instruction: Instruction,
    pub effects: Rc<[Effect]>,
    pub flow: Flow,
}

impl Lifted {
    /// Stands for bytes that give no instruction.
    pub fn missing(arch: Arch, address: u64) -> Lifted {
        let instruction = decoder::undecodable(arch, &[0], address);
        Lifted { instruction, effects: Rc::default(), flow: Flow::Unknown }
    }

    pub fn is_unknown(&self) -> bool {
        self.flow == Flow::Unknown || self.effects.contains(&Effect::Unknown)
    }
}

impl Deref for Lifted {
    type Target = Instruction;

    fn deref(&self) -> &Instruction {
        &self.instruction
    }
}
