//! The headers that repeat parts of a request's body, in the revisions with no handshake.

use crate::message::VERSION_KEY;
use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::{
    HeaderMap,
    header::{HeaderName, HeaderValue},
};
use serde_json::Value as Json;

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// Each header with the value that it repeats. Null if the header must be absent.
pub struct Mirrored<'a>(Vec<(HeaderName, &'a Json)>);

fn text(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Bool(_) | Json::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn encoded_part(header: &str) -> Option<&str> {
    header.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn agrees(header: &HeaderValue, value: &Json) -> Option<bool> {
    let header = header.to_str().ok()?;
    let decoded = |part| String::from_utf8(STANDARD.decode(part).ok()?).ok();
    let header = encoded_part(header).map_or(Some(header.to_owned()), decoded)?;
    Some(header == text(value)? || header.parse::<f64>().ok()? == value.as_f64()?)
}

impl<'a> Mirrored<'a> {
    /// The version, the method and the name.
    pub fn of_request(request: &'a Json) -> Self {
        let params = &request["params"];
        let name = match request["method"].as_str().unwrap_or_default() {
            "tools/call" | "prompts/get" => Some(&params["name"]),
            "resources/read" => Some(&params["uri"]),
            "tasks/get" | "tasks/update" | "tasks/cancel" => Some(&params["taskId"]),
            _ => None,
        };
        let always = [(super::VERSION, &params["_meta"][VERSION_KEY]), (METHOD, &request["method"])];
        Self(always.into_iter().chain(name.map(|name| (NAME, name))).collect())
    }

    /// The arguments that a tool's schema marks with `x-mcp-header`.
    pub fn of_arguments(arguments: &'a Json, schema: &Json) -> Self {
        let mut found = Vec::new();
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let name = property["x-mcp-header"].as_str().and_then(|name| format!("mcp-param-{name}").parse().ok());
            found.extend(name.map(|name| (name, &arguments[key])));
            found.extend(Self::of_arguments(&arguments[key], property).0);
        }
        Self(found)
    }

    pub fn write(&self, headers: &mut HeaderMap) {
        for (name, text) in self.0.iter().filter_map(|(name, value)| Some((name, text(value)?))) {
            let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
                && text.trim() == text
                && encoded_part(&text).is_none();
            let text = if is_plain { text } else { format!("=?base64?{}?=", STANDARD.encode(text)) };
            headers.extend(text.parse().ok().map(|value| (name.clone(), value)));
        }
    }

    pub fn disagreement(&self, headers: &HeaderMap) -> Option<String> {
        self.0.iter().find_map(|(name, value)| {
            let mut given = headers.get_all(name).iter();
            match (given.next(), given.next()) {
                (None, _) if text(value).is_none() => None,
                (None, _) => Some(format!("the header `{name}` is missing")),
                (Some(header), None) if agrees(header, value) == Some(true) => None,
                _ => Some(format!("the header `{name}` does not agree with the body")),
            }
        })
    }
}
