//! Calls to the API server: each has a deadline, and each failure says what was being done.

use std::time::Duration;

use health_core::Obstacle;
use kube::client::UpgradeConnectionError::ProtocolSwitch;

/// Short enough for a leader's last write to end before its successor's first.
pub(crate) const DEADLINE: Duration = Duration::from_secs(5);

/// Why a call failed. `what` is a verb and its object, such as "list pods".
#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("not allowed to {what}")]
    Forbidden { what: &'static str },
    #[error("cannot {what}: the object has changed or is gone")]
    Outdated { what: &'static str },
    #[error("cannot {what}: {why}")]
    Invalid { what: &'static str, why: String },
    /// A write may have been applied all the same.
    #[error("cannot {what}: {why}")]
    Unavailable { what: &'static str, why: String },
}

pub(crate) type Result<T> = std::result::Result<T, ApiError>;

pub(crate) async fn call<T>(
    what: &'static str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(answer) => answer.map_err(|error| classify(what, error)),
        Err(_) => Err(ApiError::Unavailable { what, why: format!("no answer in {DEADLINE:?}") }),
    }
}

pub(crate) fn classify(what: &'static str, error: kube::Error) -> ApiError {
    match error {
        kube::Error::Api(status) => match status.code {
            403 => ApiError::Forbidden { what },
            404 | 409 => ApiError::Outdated { what },
            400 | 422 => ApiError::Invalid { what, why: status.message },
            _ => ApiError::Unavailable { what, why: status.message },
        },
        kube::Error::UpgradeConnection(ProtocolSwitch(code)) if code == 403 => {
            ApiError::Forbidden { what }
        }
        kube::Error::SerdeError(error) => ApiError::Invalid { what, why: error.to_string() },
        error => ApiError::Unavailable { what, why: error.to_string() },
    }
}

impl From<ApiError> for Obstacle {
    fn from(error: ApiError) -> Self {
        let message = error.to_string();
        match error {
            ApiError::Forbidden { .. } => Self::Forbidden(message),
            ApiError::Invalid { .. } => Self::InvalidSpec(message),
            ApiError::Outdated { .. } | ApiError::Unavailable { .. } => {
                Self::ApiUnavailable(message)
            }
        }
    }
}
