//! End-to-end scenarios, each in a lab of its own. They need root, so `cargo test` ignores them:
//! run them with `tests/slurm/run`.

mod harness;
