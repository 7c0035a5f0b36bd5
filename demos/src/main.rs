//! The `rolecall` program: the command line, for the bundled models.

fn main() -> std::process::ExitCode {
    rolecall::main(rolecall_demos::catalogue())
}
