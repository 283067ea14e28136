//! The example does what it says.

use std::process::Command;

#[test]
fn the_first_request_is_booked_and_the_second_is_over_the_quota() {
    let output = Command::new(env!("CARGO_BIN_EXE_own-adapter")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(text.matches("offline: create reservation flurm_").count(), 2, "{text}");
    let (_, second) = text.split_once("booked n[1-2]\n").expect(&text);
    assert!(second.contains("refused: ") && second.contains("max_nodes"), "{text}");
}
