//! The lab runs the same checks on real Slurm, as the scenario `contract`.

use flurm_world::{Release, contract};

#[test]
fn the_simulated_slurm_keeps_the_contract() {
    Release::MEASURED.into_iter().for_each(contract::check_world);
}
