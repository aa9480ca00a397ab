//! The `asmgate` command.

fn main() -> std::process::ExitCode {
    asmgate::cli::main(std::env::args_os())
}
