//! The example does what it says.

use std::process::Command;

#[test]
fn only_a_fault_that_lasts_ends_in_a_restart() {
    for (history, restarts) in
        [("ok:60 hung:8 ok:60", 0), ("ok:60 hung:8 ok:60 hung:120", 1), ("ok:60 stalled:900", 1)]
    {
        let output = Command::new(env!("CARGO_BIN_EXE_replay")).args(history.split(' ')).output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        assert_eq!(text.matches("delete pod slurmctld-0").count(), restarts, "{text}");
        assert!(text.ends_with(&format!("restarts: {restarts}\n")), "{text}");
    }
}
