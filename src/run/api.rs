//! Contracts written in Rust, for tests.

use std::path::Path;

use crate::base::arch::Arch;
use crate::base::error::{Error, Result};
use crate::checks::contract::{self, Fold, Nesting, Scope};
use crate::checks::keys::VECTOR_WIDTHS;
use crate::checks::report::{Evidence, Report};
use crate::run::verify::{self, ContractsFile, Plan};

/// What must be true of one function's machine code.
///
/// Each method is a key of the contracts file. Where the key takes a list, call it once an item.
///
/// ```
/// use asmgate::{Contract, Verdict};
///
/// #[unsafe(no_mangle)]
/// #[inline(never)]
/// extern "C" fn ratio(a: f64, b: f64) -> f64 {
///     a / b
/// }
/// std::hint::black_box(ratio as extern "C" fn(_, _) -> _);
///
/// let report = Contract::new("ratio").forbid("*div*").verify_self()?;
/// assert_eq!(report.verdict(), Verdict::Fail);
/// println!("{report}");
/// # Ok::<(), asmgate::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a contract checks nothing until it is asserted or verified"]
pub struct Contract(contract::Contract);

impl Contract {
    /// A contract on every function that matches a symbol, a demangled name or a glob.
    pub fn new(function: impl Into<String>) -> Contract {
        Contract(contract::Contract { function: function.into(), ..Default::default() })
    }

    /// Leaves out the functions that a name or a glob matches. It must match some.
    pub fn except(mut self, function: impl Into<String>) -> Contract {
        self.0.except.push(function.into());
        self
    }

    /// Every trip of the loop calls `callee`: a name, `syscall:NAME` or `argument:N`.
    pub fn calls(mut self, callee: impl Into<String>) -> Contract {
        self.0.rules.calls.push(callee.into());
        self
    }

    /// Every path that returns has called `callee`.
    pub fn always_calls(mut self, callee: impl Into<String>) -> Contract {
        self.0.rules.always_calls.push(callee.into());
        self
    }

    /// Every trip loads through this pointer argument, counted from 1.
    pub fn loads(mut self, argument: usize) -> Contract {
        self.0.rules.loads = Some(argument);
        self
    }

    /// Every trip stores through this pointer argument, counted from 1.
    pub fn stores(mut self, argument: usize) -> Contract {
        self.0.rules.stores = Some(argument);
        self
    }

    /// Which loops "every trip" speaks of.
    pub fn nesting(mut self, nesting: Nesting) -> Contract {
        self.0.rules.nesting = nesting;
        self
    }

    /// This outcome of each call reaches the return value.
    pub fn fold(mut self, fold: Fold) -> Contract {
        self.0.rules.fold.push(fold);
        self
    }

    /// For [`Fold::Memory`]: the argument, counted from 1, that the callee writes through.
    pub fn buffer(mut self, argument: usize) -> Contract {
        self.0.rules.buffer = Some(argument);
        self
    }

    /// Each innermost loop works on vectors, or is the remainder or fallback of one that does.
    pub fn vectorized(self) -> Contract {
        self.vectorized_at(VECTOR_WIDTHS[0])
    }

    /// As [`Contract::vectorized`], on vectors of at least 64, 128, 256 or 512 `bits`.
    pub fn vectorized_at(mut self, bits: usize) -> Contract {
        self.0.rules.vectorized = Some(bits);
        self
    }

    /// Every trip of some loop runs an instruction that matches `glob`: a mnemonic, or a class such
    /// as `class:fma`.
    pub fn executes(mut self, glob: impl Into<String>) -> Contract {
        self.0.rules.executes.push(glob.into());
        self
    }

    /// Some reachable instruction matches `glob`, with or without a loop.
    pub fn contains(mut self, glob: impl Into<String>) -> Contract {
        self.0.rules.contains.push(glob.into());
        self
    }

    /// No reachable instruction matches `glob`.
    pub fn forbid(mut self, glob: impl Into<String>) -> Contract {
        self.0.rules.forbid.push(glob.into());
        self
    }

    /// No reachable callee matches `glob`, other than those that the contract requires. It may
    /// also be `class:panic` or `class:allocate`.
    pub fn forbid_calls(mut self, glob: impl Into<String>) -> Contract {
        self.0.rules.forbid_calls.push(glob.into());
        self
    }

    /// There are no more than `count` instructions, padding aside.
    pub fn max_instructions(mut self, count: usize) -> Contract {
        self.0.rules.max_instructions = Some(count);
        self
    }

    /// No call of the function uses more than `bytes` of stack, with its callees in the file.
    pub fn max_stack(mut self, bytes: usize) -> Contract {
        self.0.rules.max_stack = Some(bytes);
        self
    }

    /// A call of the function runs no instruction beyond `level`, such as `x86-64-v2` or
    /// `armv8.2-a+dotprod`, but behind a test of the CPU. It looks only at that architecture's code.
    pub fn baseline(mut self, level: impl Into<String>) -> Contract {
        self.0.rules.baseline = Some(level.into());
        Contract(self.0.limited_by_level())
    }

    /// What `forbid`, `forbid_calls` and `max_instructions` cover.
    pub fn scope(mut self, scope: Scope) -> Contract {
        self.0.rules.scope = scope;
        self
    }

    /// Looks only at code for `arch`, as in a universal file.
    pub fn arch(mut self, arch: Arch) -> Contract {
        self.0.arch = Some(arch);
        self
    }

    /// Checks the contract on an object, archive, library or executable.
    ///
    /// # Errors
    /// If the contract is malformed, the file cannot be read, or no function matches.
    pub fn verify(&self, file: impl AsRef<Path>) -> Result<Report> {
        contract::validate(&self.0)?;
        verify::verify(&Plan::of_files(&[file], vec![self.0.clone()])?, Evidence::Failures)
    }

    /// Checks the contract on the running executable.
    ///
    /// The function must be in it: mark it `#[inline(never)]`, and call it or pass its address to
    /// [`black_box`](std::hint::black_box).
    ///
    /// # Errors
    /// As for [`Contract::verify`].
    pub fn verify_self(&self) -> Result<Report> {
        let path = std::env::current_exe()
            .map_err(|cause| Error::io("find", Path::new("the running executable"), &cause))?;
        self.verify(path)
    }

    /// Asserts that the contract is proved on `file`.
    ///
    /// # Panics
    /// With the evidence, on a `fail`, an `unproven`, a skip or an error.
    #[track_caller]
    pub fn assert(&self, file: impl AsRef<Path>) {
        assert_holds(self.verify(file));
    }

    /// Asserts that the contract is proved on the running executable.
    ///
    /// # Panics
    /// As for [`Contract::assert`].
    #[track_caller]
    pub fn assert_self(&self) {
        assert_holds(self.verify_self());
    }
}

/// Checks every contract of a contracts file.
///
/// # Errors
/// If the contracts are malformed, a file cannot be read, or a name matches nothing.
pub fn verify_contracts(path: impl AsRef<Path>) -> Result<Report> {
    let mut file = ContractsFile::read(path.as_ref())?;
    file.keep_assertions()?;
    verify::verify(&Plan::of_contracts_file(&file, None, None)?, Evidence::Failures)
}

/// Asserts that every contract of a contracts file is proved.
///
/// # Panics
/// As for [`Contract::assert`].
#[track_caller]
pub fn assert_contracts(path: impl AsRef<Path>) {
    assert_holds(verify_contracts(path));
}

#[track_caller]
fn assert_holds(report: Result<Report>) {
    match report {
        Ok(report) => assert!(report.holds(true), "the contract is not proved\n{report}\n"),
        Err(error) => panic!("the contract cannot be checked: {error}\n"),
    }
}
