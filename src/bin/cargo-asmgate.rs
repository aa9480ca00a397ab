//! The `cargo asmgate` subcommand.

fn main() -> std::process::ExitCode {
    asmgate::cli::cargo::main(std::env::args_os())
}
