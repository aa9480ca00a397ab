//! `disasm`, `diff` and `golden`.

mod boundaries;
mod diff;
mod disasm;
mod follow;
mod golden;

use super::support::*;

/// A sandbox with the two fixture sources in it.
fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["shapes.c", "others.c"] {
        sandbox.write(name, std::fs::read(fixture("listings").join(name)).unwrap());
    }
    sandbox
}

/// A function called `name`, for [`Sandbox::asm`], with `;` between its instructions.
fn function(name: &str, body: &str) -> String {
    let body = body.replace(';', "\n");
    format!(
        ".text\n.globl {name}\n.type {name}, %function\n{name}:\n{body}\n.size {name}, .-{name}\n"
    )
}

/// Standard output with each run of spaces made one.
fn squeezed(mut run: Run) -> Run {
    let lines =
        run.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n");
    run.stdout = lines.collect();
    run
}

/// The C library that the cross compiler links with.
fn libc(sandbox: &Sandbox, arch: Arch) -> String {
    sandbox.tool(&format!("{} -print-file-name=libc.so.6", gnu(arch, "gcc"))).trim().to_owned()
}
