//! The shell scripts that run in slurmctld's pod. Each file says what its arguments are.

pub(crate) const ANSWERS: &str = include_str!("answers.sh");
pub(crate) const ASK_GUARD: &str = include_str!("ask-guard.sh");
pub(crate) const END_PROCESS: &str =
    concat!(include_str!("processes.sh"), include_str!("end-process.sh"));
pub(crate) const FIND_CONFIG: &str = include_str!("find-config.sh");
pub(crate) const LIST_SNAPSHOTS: &str = include_str!("list-snapshots.sh");
pub(crate) const MEND_STATE: &str = include_str!("mend-state.sh");
pub(crate) const PARSE_CONFIG: &str = include_str!("parse-config.sh");
pub(crate) const PROBE: &str =
    concat!(include_str!("processes.sh"), include_str!("vitals.sh"), include_str!("probe.sh"));
pub(crate) const READ_FILE: &str = include_str!("read-file.sh");
pub(crate) const RECONFIGURE: &str = include_str!("reconfigure.sh");
pub(crate) const RESOLVE_PATH: &str = include_str!("resolve-path.sh");
pub(crate) const START_MUNGED: &str = include_str!("start-munged.sh");
