use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(code) = ralph::process::guard_main() {
        return code;
    }
    ExitCode::SUCCESS
}
