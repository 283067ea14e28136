//! Shows where nodes are, and where they are going.

fn main() -> std::process::ExitCode {
    flurm::status::main()
}
