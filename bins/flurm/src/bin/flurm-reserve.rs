//! Books nodes, and changes their loans.

fn main() -> std::process::ExitCode {
    flurm::reserve::main()
}
