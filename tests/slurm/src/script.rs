//! Calls `lab.sh`.

use std::fmt;
use std::process::{Command, Stdio};

/// What a command did. The texts have no trailing newline.
#[derive(Debug, Clone)]
pub struct Output {
    pub(crate) command: String,
    /// The exit code, unless a signal ended the command.
    pub code: Option<i32>,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Output {
    /// Whether the exit code is 0.
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded(), "this should have succeeded:\n{self}");
        self.stdout
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.command)?;
        for text in [&self.stdout, &self.stderr].into_iter().filter(|text| !text.is_empty()) {
            writeln!(f, "{text}")?;
        }
        match self.code {
            Some(0) => Ok(()),
            Some(code) => writeln!(f, "(exit {code})"),
            None => writeln!(f, "(killed)"),
        }
    }
}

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
