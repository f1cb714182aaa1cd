use std::process::ExitCode;

fn main() -> ExitCode {
    ralph::process::guard_main().unwrap_or_else(ralph::cli::main)
}
