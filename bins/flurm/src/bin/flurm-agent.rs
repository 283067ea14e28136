//! Moves this node between Slurm clusters.

fn main() -> std::process::ExitCode {
    flurm::agent::main()
}
