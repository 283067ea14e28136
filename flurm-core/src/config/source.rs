//! A config file's bytes, and errors that point into it.

use std::fmt::Display;

use super::error::ConfigError;

/// The largest config file that is read.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// The contents of a file, with the path to show in errors.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub(super) path: &'a str,
    bytes: &'a [u8],
    pub(super) is_accepted: bool,
}

impl<'a> Source<'a> {
    /// A file as it was read.
    pub fn new(path: &'a str, bytes: &'a [u8]) -> Self {
        Self { path, bytes, is_accepted: false }
    }

    /// A file that some release has accepted and acted on, and that must go on meaning the same.
    ///
    /// What is only likely to be a slip, such as `a; b` or `{untill}`, is not refused in it.
    #[must_use]
    pub fn already_accepted(self) -> Self {
        Self { is_accepted: true, ..self }
    }

    /// The text with `\n` line ends, without a byte order mark, from UTF-8 or UTF-16.
    ///
    /// Bytes that are neither become U+FFFD, which is harmless in a comment and refused elsewhere.
    pub(super) fn text(&self) -> Result<String, ConfigError> {
        if self.bytes.len() > MAX_FILE_BYTES {
            return Err(self.error(format!(
                "the file is larger than {MAX_FILE_BYTES} bytes: is it the right one?"
            )));
        }
        let (text, _, _) = encoding_rs::UTF_8.decode(self.bytes);
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    pub(super) fn error(&self, problem: impl Display) -> ConfigError {
        ConfigError::Invalid { path: self.path.into(), line: None, problem: problem.to_string() }
    }

    pub(super) fn error_at(&self, line: usize, problem: impl Display) -> ConfigError {
        let (path, problem) = (self.path.into(), problem.to_string());
        ConfigError::Invalid { path, line: Some(line), problem }
    }
}
