//! References to objects, which never match a later object of the same name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Names a pod, and tells it from a later one of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PodRef {
    /// The pod's name.
    pub name: String,
    /// The pod's UID.
    pub uid: String,
}

/// Names a node, and tells it from a later one of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeRef {
    /// The node's name.
    pub name: String,
    /// The node's UID.
    pub uid: String,
}
