//! What keeps the controller from seeing.

/// Why the cluster or the pod could not be looked at.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// The API server refused.
    #[error("{0}: grant this to the controller's ServiceAccount")]
    Forbidden(String),
    /// The API server failed, or did not answer in time.
    #[error("{0}")]
    ApiUnavailable(String),
    /// The spec does not fit the cluster.
    #[error("{0}")]
    InvalidSpec(String),
    /// The container lacks this program.
    #[error("the container has no '{0}': the probes need sh, coreutils, scontrol and sinfo")]
    MissingProgram(String),
    /// The probes could not be run in the container.
    #[error("cannot run the probes in the pod: {0}")]
    CannotProbe(String),
}

impl Obstacle {
    pub(crate) fn reason(&self) -> &'static str {
        match self {
            Self::Forbidden(_) => "Forbidden",
            Self::ApiUnavailable(_) => "ApiUnavailable",
            Self::InvalidSpec(_) => "InvalidSpec",
            Self::MissingProgram(_) => "MissingProgram",
            Self::CannotProbe(_) => "CannotProbe",
        }
    }
}
