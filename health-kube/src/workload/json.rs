//! Helpers for the objects that we write.
//!
//! Those are JSON values, not types: they carry pieces of the user's that only the API server may
//! judge, and the hash of the pod, nulls included, must be the same in every release.

use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::{Value, json};

/// The same in every release, because a change restarts slurmctld.
pub fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    digest(&SHA256, value.to_string().as_bytes())
        .as_ref()
        .iter()
        .take(8)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// A JSON array with more items.
pub fn concat(mut array: Value, more: &[impl Serialize]) -> Value {
    if let Value::Array(items) = &mut array {
        items.extend(more.iter().map(|item| json!(item)));
    }
    array
}

/// To server-side apply, a null claims a field, and only an absent one leaves it to others.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
