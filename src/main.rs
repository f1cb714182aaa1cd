use std::process::ExitCode;

fn main() -> ExitCode {
    ralph::process::guard_main()
        .or_else(ralph::sandbox::warden_main)
        .or_else(ralph::sandbox::hook_main)
        .unwrap_or_else(ralph::cli::main)
}
