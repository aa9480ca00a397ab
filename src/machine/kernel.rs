//! The kernels whose system calls have names here.

use super::{darwin, system_call_name, system_call_number};
use crate::base::arch::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    Linux,
    Darwin,
}

impl Kernel {
    /// The name of the call that a trap makes with this in its number's register.
    pub fn call_name(self, arch: Arch, number: u64) -> Option<&'static str> {
        match self {
            Kernel::Linux => system_call_name(arch, number),
            Kernel::Darwin => darwin::call_name(arch, number),
        }
    }

    pub fn has_call(self, arch: Arch, name: &str) -> bool {
        match self {
            Kernel::Linux => system_call_number(arch, name).is_some(),
            Kernel::Darwin => darwin::call_names().any(|known| known == name),
        }
    }

    /// Whether `name` is that of a call, but only in the other kernel.
    pub fn is_foreign_call(self, name: &str) -> bool {
        let has = |kernel: Kernel| Arch::ALL.into_iter().any(|arch| kernel.has_call(arch, name));
        !has(self) && (has(Kernel::Linux) || has(Kernel::Darwin))
    }
}
