//! The API server, through the lab's socket. Polling with kubectl would starve two cores.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::Value;

use crate::{Lab, wait_for};

impl Lab {
    /// The object at an API path, or `Null` if there is none.
    pub fn get(&self, path: &str) -> Value {
        match self.request_until_served("GET", path, &Value::Null) {
            (200, body) => serde_json::from_str(&body).expect("the API server speaks JSON"),
            (404, _) => Value::Null,
            (status, body) => panic!("GET {path}: {status} {body}"),
        }
    }

    /// The items of the list at an API path.
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().cloned().unwrap_or_default()
    }

    /// Applies a JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) {
        let (status, body) = self.request_until_served("PATCH", path, patch);
        assert_eq!(status, 200, "PATCH {path}: {body}");
    }

    /// For a request that is safe to repeat. An API server that is short of processor time sheds some.
    fn request_until_served(&self, method: &str, path: &str, body: &Value) -> (u16, String) {
        wait_for(&format!("the API server answers {method} {path}"), || {
            let answer = self.try_request(method, path, body).ok();
            answer.filter(|(status, _)| !matches!(status, 0 | 429 | 500..))
        })
    }

    /// Any request; gives the status code and the body.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, String) {
        self.try_request(method, path, body).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub(crate) fn try_request(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> std::io::Result<(u16, String)> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let kind = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let mut stream = UnixStream::connect(self.dir().join("api.sock"))?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        // HTTP/1.0, so that the answer is not chunked and ends with the connection.
        let head = format!("{method} {path} HTTP/1.0\r\nHost: localhost\r\n");
        let length = body.len();
        let request = format!(
            "{head}Content-Type: application/{kind}\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        let status = answer.split(' ').nth(1).and_then(|code| code.parse().ok()).unwrap_or(0);
        let body = answer.split_once("\r\n\r\n").map_or("", |(_, body)| body);
        Ok((status, body.to_owned()))
    }
}
