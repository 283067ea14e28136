//! The example that needs a real Slurm.

use std::fs;

use slurm_lab::Lab;

use crate::steps::{FAST_TIMER, assert_refused};

#[test]
#[ignore = "needs the lab"]
fn a_program_books_a_node_through_the_api() {
    let lab = Lab::builder().flurm_toml(FAST_TIMER).start();
    let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/../debug/book");
    fs::copy(program, lab.shared_directory().join("book")).unwrap();

    assert_refused(&lab.login().fails("/shared/book xzy n1 2h"), 1, &["xzy"]);
    let said = lab.login().ok("/shared/book xyz n1 2h");
    assert!(said.starts_with("n1 goes to xyz at "), "{said}");
    lab.online().wait_open("n1");
}
