//! x86_64's vector instructions whose inputs and outputs are known but whose arithmetic is not
//! spelled out.

use super::float::split_format;
use super::registers::{RAX, RCX, RDX};
use super::{Arg, Lift, low};
use crate::machine::builder::whole;
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand};
use crate::machine::is_listed;
use crate::machine::lanes::{Words, lane, register_words};

/// Stems, before a size letter, of instructions in which each lane of the result depends on the
/// same lane of two sources.
const LANEWISE_INTEGER: &str = "pmins pminu pmaxs pmaxu padds paddus psubs psubus pavg psign \
    pmulhrs pmaddubs prolv pblendm pshld pshrd ptestm ptestnm";
/// The same, before a floating-point format.
const LANEWISE_FLOAT: &str = "min max range scalef blendm";
/// Floating-point stems with one source.
const UNARY_FLOAT: &str = "rcp rsqrt rcp14 rsqrt14 getexp getmant reduce fpclass";
/// Any word of the result may depend on any word of two sources.
const BINARY: &str = "packsswb packssdw packuswb packusdw phaddsw phsubsw mpsadbw \
    dbpsadbw pclmulqdq dpps dppd permb permw permd permq permps permpd permilps permilpd \
    aesenclast aesdeclast sha1rnds4 sha1nexte sha1msg1 sha1msg2 sha256msg1 sha256msg2 \
    gf2p8mulb gf2p8affineqb gf2p8affineinvqb pmultishiftqb pshufbitqmb";
/// The same with one source.
const UNARY: &str = "pmovmskb movmskps movmskpd phminposuw aesimc aeskeygenassist pconflictd \
    pconflictq pmovb2m pmovw2m pmovd2m pmovq2m pmovm2b pmovm2w pmovm2d pmovm2q pbroadcastmb2q \
    pbroadcastmw2d pexpandb pexpandw pexpandd pexpandq expandps expandpd pcompressb pcompressw \
    pcompressd pcompressq compressps compresspd pmovswb pmovsdb pmovsdw pmovsqb pmovsqw pmovsqd \
    pmovuswb pmovusdb pmovusdw pmovusqb pmovusqw pmovusqd";
/// The same with three sources, of which the destination is the first.
const TERNARY: &str = "permi2b permi2w permi2d permi2q permi2ps permi2pd permt2b permt2w \
    permt2d permt2q permt2ps permt2pd pdpbusd pdpbusds pdpwssd pdpwssds pmadd52luq pmadd52huq \
    pshldvw pshldvd pshldvq pshrdvw pshrdvd pshrdvq";

impl Lift<'_> {
    pub(super) fn opaque(&self) -> Option<()> {
        match self.name {
            "ptest" | "testps" | "testpd" => {
                self.ir.opaque_flags(&self.sources(2)?.concat());
                Some(())
            }
            "pcmpistri" | "pcmpistrm" | "pcmpestri" | "pcmpestrm" => self.compare_strings(),
            "maskmovps" | "maskmovpd" | "pmaskmovd" | "pmaskmovq" => self.masked_move(),
            "pblendvb" | "blendvps" | "blendvpd" => self.word_by_word(&self.sources_and_xmm0()?),
            "sha256rnds2" => self.all_to_all(&self.sources_and_xmm0()?),
            name if is_listed(BINARY, name) => self.all_to_all(&self.sources(2)?),
            name if is_listed(UNARY, name) => self.all_to_all(&self.sources(1)?),
            name if is_listed(TERNARY, name) => self.all_to_all(&self.sources(3)?),
            name if name.starts_with("pcmp") || is_lanewise_integer(name) => {
                self.word_by_word(&self.sources(2)?)
            }
            name => self.opaque_float(name),
        }
    }

    fn opaque_float(&self, name: &str) -> Option<()> {
        let (stem, format) = split_format(name)?;
        let is_binary = stem.starts_with("cmp") || is_listed(LANEWISE_FLOAT, stem);
        if !is_binary && !is_listed(UNARY_FLOAT, stem) {
            return None;
        }
        if !format.is_scalar {
            return self.word_by_word(&self.sources(1 + usize::from(is_binary))?);
        }
        let mut inputs = vec![self.scalar(format.size)?];
        if is_binary {
            inputs.extend(self.words(self.source(1)?, format.size)?);
        }
        match self.arg(0)? {
            Arg::Vector { .. } => self.put_lane(format.size, 0, Expr::Opaque(inputs)),
            _ => self.put_summary(inputs),
        }
    }

    /// The last `count` sources, each at its own size.
    fn sources(&self, count: usize) -> Option<Vec<Words>> {
        let read = |arg: Arg| match arg {
            Arg::Memory(memory) => {
                self.words(arg, memory.size.checked_mul(memory.broadcast.unwrap_or(1))?)
            }
            _ => self.words(arg, arg.size()),
        };
        (0..count).map(|back| read(self.source(back)?)).collect()
    }

    /// Three sources, of which the SSE form may leave the last unnamed.
    fn sources_and_xmm0(&self) -> Option<Vec<Words>> {
        let mut sources = self.sources(self.places().len().min(3))?;
        sources.resize(3, register_words(0, 16));
        Some(sources)
    }

    fn word_by_word(&self, sources: &[Words]) -> Option<()> {
        let Some(width) = self.width() else { return self.put_summary(sources.concat()) };
        self.put_words(&self.ir.lanes(8, width / 8, |word| {
            Expr::Opaque(sources.iter().map(|source| lane(source, 8, word)).collect())
        }))
    }

    fn all_to_all(&self, sources: &[Words]) -> Option<()> {
        let (mut inputs, bytes) = (sources.concat(), self.arg(0)?.size());
        if let Arg::Register(_) = self.arg(0)? {
            return self.put_summary(inputs);
        }
        inputs.extend(self.operands.mask.map(whole));
        self.put_bytes(
            bytes,
            &self.ir.lanes(8, bytes.div_ceil(8), |_| Expr::Opaque(inputs.clone())),
        )
    }

    /// Writes a general or mask register.
    fn put_summary(&self, mut inputs: Vec<Operand>) -> Option<()> {
        inputs.extend(self.operands.mask.map(whole));
        self.put(Expr::Opaque(inputs))
    }

    fn compare_strings(&self) -> Option<()> {
        let mut inputs = self.sources(2)?.concat();
        if self.name.starts_with("pcmpe") {
            inputs.extend([low(RAX, 8), low(RDX, 8)]);
        }
        let outcome = self.ir.opaque(&inputs);
        self.ir.opaque_flags(&[outcome]);
        if self.name.ends_with('i') {
            self.write_implicit(RCX, 4, Expr::Opaque(vec![outcome]));
        } else {
            let words = [outcome, self.ir.opaque(&[outcome])];
            self.ir.write_register(0, if self.is_vex { 8 } else { 2 }, &words);
        }
        Some(())
    }

    fn masked_move(&self) -> Option<()> {
        let sources = self.sources(2)?;
        let Arg::Memory(memory) = self.arg(0)? else { return self.word_by_word(&sources) };
        let size = Const(self.source(0)?.size().into());
        self.ir.store_opaque(self.address(memory), size, &sources.concat());
        Some(())
    }
}

fn is_lanewise_integer(name: &str) -> bool {
    name.strip_suffix(['b', 'w', 'd', 'q']).is_some_and(|stem| is_listed(LANEWISE_INTEGER, stem))
}
