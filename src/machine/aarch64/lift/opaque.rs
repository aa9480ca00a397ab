//! NEON and floating-point instructions whose inputs and outputs are known but whose arithmetic
//! is not spelled out.

use super::{Arg, Lift};
use crate::machine::ir::{Expr, Operand};
use crate::machine::is_listed;
use crate::machine::lanes::register_words;

/// The destination is made from the other operands.
const REPLACING: &str = "cmeq cmge cmgt cmhi cmhs cmle cmtst smax smin umax umin smaxp sminp \
    umaxp uminp smaxv sminv umaxv uminv sabd uabd sabdl uabdl sabdl2 uabdl2 shadd uhadd shsub \
    uhsub srhadd urhadd sqadd uqadd sqsub uqsub sqabs sqneg sshl ushl srshl urshl sqshl uqshl \
    sqshlu sqrshl uqrshl srshr urshr sqdmulh sqrdmulh sqdmull sqdmull2 cls pmul pmull pmull2 \
    urecpe ursqrte aesmc aesimc sha1h rax1 sm3ss1 sm4ekey \
    fadd fsub fmul fdiv fnmul fabd faddp fmadd fmsub fnmadd fnmsub fmulx fcadd fmax fmin fmaxnm \
    fminnm fmaxp fminp fmaxnmp fminnmp fmaxv fminv fmaxnmv fminnmv fcmeq fcmge fcmgt fcmle fcmlt \
    facge facgt frecpe frecps frecpx frsqrte frsqrts frint32x frint32z frint64x frint64z scvtf \
    ucvtf fcvtzs fcvtzu bfcvt";
/// The same, but the form that ends in `2` keeps the low word of the destination.
const NARROWING: &str = "addhn raddhn subhn rsubhn rshrn sqshrn uqshrn sqrshrn uqrshrn sqshrun \
    sqrshrun sqxtn uqxtn sqxtun fcvtxn bfcvtn";
/// The destination is an input too.
const UPDATING: &str = "saba uaba sabal uabal sabal2 uabal2 srsra ursra suqadd usqadd sqdmlal \
    sqdmlal2 sqdmlsl sqdmlsl2 sqrdmlah sqrdmlsh tbx usdot sudot smmla ummla usmmla aese aesd \
    sha1c sha1p sha1m sha1su0 sha1su1 sha256h sha256h2 sha256su0 sha256su1 sha512h sha512h2 \
    sha512su0 sha512su1 sm3tt1a sm3tt1b sm3tt2a sm3tt2b sm3partw1 sm3partw2 sm4e fmla fmls fcmla \
    fmlal fmlal2 fmlsl fmlsl2 bfdot bfmmla bfmlalb bfmlalt";

impl Lift<'_> {
    pub(super) fn opaque(&self) -> Option<()> {
        let name = self.name;
        let first_input = if is_listed(REPLACING, name) || is_listed(NARROWING, name) {
            1
        } else if is_listed(UPDATING, name) || is_listed(NARROWING, name.strip_suffix('2')?) {
            0
        } else {
            return None;
        };
        let inputs: Vec<_> =
            (first_input..self.args.len()).flat_map(|at| self.inputs(at)).collect();
        let Arg::Vector(to) = self.arg(0)? else { return self.put(Expr::Opaque(inputs)) };
        let (size, count) = (to.bytes().min(8), to.bytes().div_ceil(8));
        self.put_words(&self.ir.lanes(size, count, |_| Expr::Opaque(inputs.clone())))
    }

    /// All that operand `index` may contribute.
    fn inputs(&self, index: usize) -> Vec<Operand> {
        // `fmlal2` is written with the shape of the lower half, but reads the upper.
        let is_as_written = !self.name.ends_with('2');
        match self.args[index] {
            Arg::Vector(from) if from.index.is_none() && is_as_written => {
                register_words(from.number, from.bytes()).to_vec()
            }
            Arg::Vector(from) => register_words(from.number, 16).to_vec(),
            Arg::List { .. } => self.list_words(index).unwrap_or_default().to_vec(),
            Arg::General { .. } => self.read(index).into_iter().collect(),
            _ => Vec::new(),
        }
    }
}
