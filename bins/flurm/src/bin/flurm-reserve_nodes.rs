//! `flurm-reserve`, under its other name.

fn main() -> std::process::ExitCode {
    flurm::reserve::main()
}
