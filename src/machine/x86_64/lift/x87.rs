//! The x87 unit, as one word that everything flows into and may flow out of.

use super::registers::X87;
use super::{Arg, Lift};
use crate::machine::builder::{FLAGS, whole};
use crate::machine::ir::Expr;
use crate::machine::ir::Operand::Const;
use crate::machine::is_listed;

const STORES: &str = "fst fstp fist fistp fisttp fbstp fnstcw fnstsw fnstenv fnsave";

impl Lift<'_> {
    pub(super) fn x87(&self) -> Option<()> {
        // These also move the vector registers, or the unit's state in its 16-bit layout.
        if self.name.starts_with("fxsave")
            || self.name.starts_with("fxrstor")
            || self.prefixes.is_narrow()
        {
            return None;
        }
        let ir = self.ir;
        let mut inputs = vec![whole(X87)];
        match self.arg(0) {
            Some(Arg::Memory(memory)) => {
                let (address, size) = (self.address(memory), Const(self.x87_size(memory.size)));
                if is_listed(STORES, self.name) {
                    ir.store_opaque(address, size, &inputs);
                } else {
                    inputs.push(ir.load_opaque(address, size));
                }
            }
            Some(Arg::Register(_)) => self.put(Expr::Opaque(inputs.clone()))?,
            _ if self.name.starts_with("fcmov") => inputs.push(FLAGS),
            _ if is_listed("fcomi fcomip fcompi fucomi fucomip fucompi", self.name) => {
                ir.opaque_flags(&inputs);
            }
            _ => {}
        }
        ir.set(X87, Expr::Opaque(inputs));
        Some(())
    }

    /// The most that a memory operand covers. The decoder's size is wrong for the unit's state.
    fn x87_size(&self, printed: u8) -> u64 {
        match self.name {
            "fnstenv" | "fldenv" => 28,
            "fnsave" | "frstor" => 108,
            "fnstsw" | "fnstcw" | "fldcw" => 2,
            "fbld" | "fbstp" => 10,
            _ => printed.into(),
        }
    }
}
