//! The example that needs a real Slurm.

use std::fs;

use slurm_lab::Lab;

use crate::steps::assert_refused;

#[test]
#[ignore = "needs the lab"]
fn a_program_books_a_node_through_the_api() {
    // With the default interval of ten minutes, the node moves in time only if it is woken.
    let lab = Lab::builder().start();
    let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/../debug/book");
    fs::copy(program, lab.shared_directory().join("book")).unwrap();

    assert_refused(&lab.login().fails("/shared/book xzy n1 2h"), 1, &["xzy"]);
    let said = lab.login().ok("/shared/book xyz n1 2h");
    assert!(said.starts_with("n1 goes to xyz at "), "{said}");
    let now = lab.login().ok("flurm-reserve wait -w n1 --dry-run");
    assert_eq!(now.trim(), "n1: ready in xyz");
    lab.online().wait_open("n1");
}
