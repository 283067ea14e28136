//! Calls `lab.sh`.

use std::process::{Command, Stdio};

use crate::Output;

/// `lab.sh VERB LAB`, ready for more arguments.
pub(crate) fn lab_sh(verb: &str, lab: &str) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/lab.sh"));
    command.args([verb, lab]).stdin(Stdio::null());
    command
}

/// Runs the command to its end. `label` stands for it in messages.
pub(crate) fn capture(command: &mut Command, label: String) -> Output {
    let output = command.output().expect("lab.sh should be executable");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Output {
        command: label,
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// Runs `lab.sh VERB LAB ARGUMENTS`, which must succeed, and returns its standard output.
#[track_caller]
pub(crate) fn must(verb: &str, lab: &str, arguments: &[&str]) -> String {
    capture(lab_sh(verb, lab).args(arguments), format!("lab.sh {verb} {lab} {arguments:?}")).ok()
}

/// Makes one shell word of any text.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A shell command that writes a file, making its directory. A script is made executable.
pub(crate) fn write_file(path: &str, text: &str) -> String {
    let mode = if text.starts_with("#!") { "755" } else { "644" };
    let (path, text) = (quote(path), quote(text));
    format!("mkdir -p \"$(dirname {path})\" && printf %s {text} >{path} && chmod {mode} {path}")
}
