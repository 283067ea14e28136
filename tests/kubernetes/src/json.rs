//! Reading the API's objects.

use serde_json::Value;

/// The string at a place in a JSON value; empty if there is none.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// An object's condition of the given type, or `Null`.
pub(crate) fn condition(object: &Value, kind: &str) -> Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|each| each["type"] == kind).cloned().unwrap_or_default()
}
