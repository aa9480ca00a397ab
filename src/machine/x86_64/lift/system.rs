//! x86_64's hints, fences, and instructions that read or set the processor's own state.

use super::registers::{MXCSR, RAX, RBX, RCX, RDX, X87};
use super::{Arg, Lift, destination, low};
use crate::machine::abi::{SECOND_THREAD_POINTER, THREAD_POINTER};
use crate::machine::builder::{FLAGS, whole};
use crate::machine::ir::Operand::Const;
use crate::machine::ir::{Expr, Operand, Place, Reg};
use crate::machine::is_listed;

/// `xabort` resumes at the target of `xbegin`, and that edge is already there. `cld` restores what
/// the ABI promises anyway.
const NO_EFFECT: &str = "nop endbr64 endbr32 pause lfence mfence sfence prefetch prefetchw \
    prefetchwt1 prefetchnta prefetcht0 prefetcht1 prefetcht2 clflush clflushopt clwb cldemote \
    xend xabort cld wait incsspd incsspq";

const AH: Place = Place { reg: RAX, offset: 1, size: 1 };

impl Lift<'_> {
    pub(super) fn system(&self) -> Option<()> {
        let ir = self.ir;
        match self.name {
            name if is_listed(NO_EFFECT, name) => {}
            "rdtsc" => self.overwrite(&[RAX, RDX], &[]),
            "rdtscp" => self.overwrite(&[RAX, RDX, RCX], &[]),
            "rdpmc" | "xgetbv" | "rdpkru" => self.overwrite(&[RAX, RDX], &[low(RCX, 4)]),
            "cpuid" => self.overwrite(&[RAX, RBX, RCX, RDX], &[low(RAX, 4), low(RCX, 4)]),
            "rdpid" => self.put(Expr::Opaque(Vec::new()))?,
            "rdrand" | "rdseed" => {
                self.put(Expr::Opaque(Vec::new()))?;
                ir.opaque_flags(&[]);
            }
            // Without a shadow stack these leave their operand alone.
            "rdsspd" | "rdsspq" => {
                let Arg::Register(Place { reg, .. }) = self.arg(0)? else { return None };
                ir.set(reg, Expr::Opaque(vec![whole(reg)]));
            }
            "rdfsbase" => self.put(Expr::Copy(whole(THREAD_POINTER)))?,
            "rdgsbase" => self.put(Expr::Copy(whole(SECOND_THREAD_POINTER)))?,
            "xtest" => ir.opaque_flags(&[]),
            "clc" | "stc" | "cmc" => ir.opaque_flags(&[FLAGS]),
            "sahf" => ir.opaque_flags(&[FLAGS, Operand::Place(AH)]),
            "lahf" => _ = ir.assign(destination(AH), Expr::Opaque(vec![FLAGS])),
            "ldmxcsr" => _ = ir.set(MXCSR, Expr::Copy(self.read(0)?)),
            "stmxcsr" => self.put(Expr::Opaque(vec![whole(MXCSR)]))?,
            "emms" => _ = ir.set(X87, Expr::Opaque(vec![whole(X87)])),
            "cmpxchg8b" => self.compare_and_exchange_pair(4)?,
            "cmpxchg16b" => self.compare_and_exchange_pair(8)?,
            _ => return None,
        }
        Some(())
    }

    /// Gives each of `outputs` a 32-bit value made from `inputs`.
    fn overwrite(&self, outputs: &[Reg], inputs: &[Operand]) {
        let inputs: Vec<_> = inputs.iter().map(|&input| self.ir.saved(input)).collect();
        for &reg in outputs {
            self.write_implicit(reg, 4, Expr::Opaque(inputs.clone()));
        }
    }

    fn compare_and_exchange_pair(&self, half: u8) -> Option<()> {
        let Arg::Memory(memory) = self.arg(0)? else { return None };
        let (ir, address, size) = (self.ir, self.address(memory), Const(u64::from(half) * 2));
        let compared = ir.opaque(&[ir.load_opaque(address, size), whole(RAX), whole(RDX)]);
        ir.store_opaque(address, size, &[compared, low(RBX, half), low(RCX, half)]);
        ir.opaque_flags(&[FLAGS, compared]);
        for reg in [RAX, RDX] {
            ir.set(reg, Expr::Opaque(vec![compared]));
        }
        Some(())
    }
}
