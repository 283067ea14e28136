//! Tells which batch jobs slurmctld accepted after its last save.
//!
//! slurmctld writes a job's script before it answers `sbatch`, and `job_state` up to five seconds
//! later. The header of `job_state` holds the next id to give out, so the job directories from
//! that id on belong to jobs that the file does not have.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// A length-prefixed C string, followed by the protocol version, the time and the next job id.
const MAGIC: &[u8] = b"\0\0\0\x11PROTOCOL_VERSION\0";
/// Slurm 22.05 to 26.11, whose sources all write the same header.
const KNOWN_PROTOCOLS: RangeInclusive<u8> = 38..=46;
/// The bits above these name a federation's cluster.
const MAX_LOCAL_JOB_ID: u32 = 0x03ff_ffff;
/// Once ids have wrapped at `MaxJobId`, saved jobs also lie above the next id. They are told from
/// lost ones by being older than the save or, just after the wrap, very far above.
const CLOCK_SLACK_SECS: i64 = 60;
const MAX_IDS_BETWEEN_SAVES: u32 = 500_000;

/// A Slurm job id.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct JobId(pub u32);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A job's directory in the state.
#[derive(Clone, Copy, Debug)]
pub struct JobFiles {
    /// From the directory's name.
    pub id: JobId,
    /// When its files were written, in Unix seconds.
    pub written_at: i64,
}

/// What the header of `job_state` says.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct LastSave {
    protocol: u8,
    next_id: JobId,
    saved_at: i64,
}

/// Why lost jobs cannot be looked for.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Unchecked {
    /// The file is cut short or is something else.
    #[error("job_state does not start with a header that this guard knows")]
    UnknownHeader,
    /// Another release of Slurm wrote the file.
    #[error("job_state has protocol version {0}, and this guard knows Slurm 22.05 to 26.11")]
    UnknownProtocol(u8),
    /// Job ids come from several sequences.
    #[error("the cluster is part of a federation, whose job ids have no single order")]
    Federation,
}

impl LastSave {
    /// How many bytes of the file [`Self::parse`] needs.
    pub const HEADER_LEN: usize = MAGIC.len() + 2 + 8 + 4;

    /// Reads the start of a `job_state` that the file system dates to `written_at`.
    pub fn parse(header: &[u8], written_at: i64) -> Result<Self, Unchecked> {
        let fields = || {
            let ([protocol, _], rest) = header.strip_prefix(MAGIC)?.split_first_chunk()?;
            let (time, rest) = rest.split_first_chunk()?;
            Some((*protocol, i64::from_be_bytes(*time), u32::from_be_bytes(*rest.first_chunk()?)))
        };
        let (protocol, packed_at, next_id) = fields().ok_or(Unchecked::UnknownHeader)?;
        if !KNOWN_PROTOCOLS.contains(&protocol) {
            return Err(Unchecked::UnknownProtocol(protocol));
        }
        // The write may lag the snapshot, and a file server has a clock of its own.
        Ok(Self { protocol, next_id: JobId(next_id), saved_at: packed_at.min(written_at) })
    }

    /// The protocol version of the Slurm that wrote it: 38 for 22.05, and one more for each release.
    pub fn protocol(&self) -> u8 {
        self.protocol
    }

    /// The id that slurmctld will try next.
    pub fn next_id(&self) -> JobId {
        self.next_id
    }

    /// When the file was written, in Unix seconds.
    pub fn saved_at(&self) -> i64 {
        self.saved_at
    }

    /// Changes the next id in the bytes of a `job_state`.
    pub fn set_next_id(job_state: &mut [u8], next_id: JobId) -> Result<(), Unchecked> {
        Self::parse(job_state, 0)?;
        job_state[Self::HEADER_LEN - 4..Self::HEADER_LEN].copy_from_slice(&next_id.0.to_be_bytes());
        Ok(())
    }

    /// Whether slurmctld has moved past `id`, and so will not give it out before ids wrap.
    pub fn has_passed(&self, id: JobId) -> bool {
        id < self.next_id
    }

    fn misses(&self, job: &JobFiles) -> bool {
        job.id.0.checked_sub(self.next_id.0).is_some_and(|ahead| ahead < MAX_IDS_BETWEEN_SAVES)
            && job.written_at >= self.saved_at.saturating_sub(CLOCK_SLACK_SECS)
    }
}

/// The jobs that have files but are not in `save`, in ascending order. With no save, all of them.
pub fn lost_jobs(save: Option<&LastSave>, jobs: &[JobFiles]) -> Result<Vec<JobId>, Unchecked> {
    if jobs.iter().any(|job| job.id.0 > MAX_LOCAL_JOB_ID) {
        return Err(Unchecked::Federation);
    }
    let unsaved = jobs.iter().filter(|job| save.is_none_or(|save| save.misses(job)));
    let mut lost: Vec<_> = unsaved.map(|job| job.id).collect();
    lost.sort_unstable();
    Ok(lost)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_800_000_000;

    fn header(protocol: u8, next_id: u32) -> Vec<u8> {
        [MAGIC, &[protocol, 0], &NOW.to_be_bytes(), &next_id.to_be_bytes()].concat()
    }

    fn lost(next_id: u32, ids_and_ages: &[(u32, i64)]) -> Result<Vec<u32>, Unchecked> {
        let save = LastSave::parse(&header(42, next_id), NOW)?;
        let jobs: Vec<_> = ids_and_ages
            .iter()
            .map(|&(id, age)| JobFiles { id: JobId(id), written_at: NOW - age })
            .collect();
        Ok(lost_jobs(Some(&save), &jobs)?.into_iter().map(|id| id.0).collect())
    }

    #[test]
    fn jobs_from_the_next_id_on_are_lost() {
        assert_eq!(lost(2, &[(4, -1), (1, 0), (2, 0)]), Ok(vec![2, 4]));
    }

    #[test]
    fn saved_jobs_from_before_a_wrap_are_not_lost() {
        assert_eq!(lost(5, &[(5, 0), (900, 86_400), (67_043_327, 1)]), Ok(vec![5]));
    }

    #[test]
    fn a_federation_is_not_guessed_at() {
        assert_eq!(lost(5, &[(5, 0), (1 << 26 | 3, 0)]), Err(Unchecked::Federation));
    }

    #[test]
    fn other_formats_are_refused() {
        assert!(LastSave::parse(&header(46, 1), NOW).is_ok());
        assert_eq!(LastSave::parse(&header(47, 1), NOW), Err(Unchecked::UnknownProtocol(47)));
        for len in 0..LastSave::HEADER_LEN {
            assert_eq!(LastSave::parse(&header(42, 1)[..len], NOW), Err(Unchecked::UnknownHeader));
        }
    }
}
