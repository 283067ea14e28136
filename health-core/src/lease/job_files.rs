//! Tells whether a batch job's files have been written whole.
//!
//! slurmctld never syncs them. After a power cut they may be empty, short, or padded with zeros.

/// One of the two files in a batch job's directory.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum JobFile {
    /// A count in the machine's byte order, and that many C strings.
    Environment,
    /// One C string.
    Script,
}

impl JobFile {
    /// In the order in which slurmctld writes them.
    pub const BOTH: [Self; 2] = [Self::Environment, Self::Script];

    /// Its name in the job's directory.
    pub fn name(self) -> &'static str {
        match self {
            Self::Environment => "environment",
            Self::Script => "script",
        }
    }

    /// Whether `contents` is all that slurmctld wrote.
    pub fn is_whole(self, contents: &[u8]) -> bool {
        match self {
            Self::Environment => contents
                .split_first_chunk()
                .is_some_and(|(count, strings)| holds(strings, u32::from_ne_bytes(*count))),
            Self::Script => holds(contents, 1),
        }
    }
}

fn holds(strings: &[u8], count: u32) -> bool {
    let ends = strings.iter().filter(|byte| **byte == 0).count();
    u32::try_from(ends) == Ok(count) && strings.last().is_none_or(|byte| *byte == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_or_zeroed_anywhere_is_not_whole() {
        let environment = [&2_u32.to_ne_bytes()[..], b"A=1\0HOME=/\0"].concat();
        for (file, whole) in JobFile::BOTH.into_iter().zip([&environment[..], b"#!/bin/sh\n\0"]) {
            assert!(file.is_whole(whole));
            for kept in 0..whole.len() {
                let mut damaged = whole[..kept].to_vec();
                assert!(!file.is_whole(&damaged), "{damaged:?}");
                damaged.resize(whole.len(), 0);
                assert_eq!(file.is_whole(&damaged), damaged == whole, "{damaged:?}");
            }
        }
    }

    #[test]
    fn a_container_job_may_have_no_variables() {
        assert!(JobFile::Environment.is_whole(&[0; 4]));
    }
}
