//! Findings as SARIF 2.1.0.

use argwall_core::{Finding, Rule};
use serde_json::{Value as Json, json};

/// Stands for the working folder.
const ROOT: &str = "%SRCROOT%";

/// A path as a URI reference: relative where it lies below the working folder.
fn uri(path: &str) -> String {
    let path = std::path::Path::new(path);
    let relative = std::env::current_dir().ok().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
    let encode = |byte: u8| match byte {
        b'\\' if cfg!(windows) => "/".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encoded: String = relative.to_string_lossy().bytes().map(encode).collect();
    if relative.is_absolute() { format!("file:///{}", encoded.trim_start_matches('/')) } else { encoded }
}

fn location(path: &str, line: Option<usize>, column: Option<usize>) -> Json {
    let uri = uri(path);
    let mut place = json!({ "artifactLocation": { "uri": uri } });
    if !uri.starts_with("file:") {
        place["artifactLocation"]["uriBaseId"] = ROOT.into();
    }
    if let Some(line) = line {
        place["region"] = json!({ "startLine": line.max(1), "startColumn": column.unwrap_or(1).max(1) });
    }
    json!({ "physicalLocation": place })
}

/// In a SARIF message, braces mark placeholders and square brackets mark links.
fn message(text: &str) -> Json {
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "]\\(") })
}

fn result(finding: &Finding) -> Json {
    let text = finding.fix.iter().fold(finding.message.clone(), |text, fix| format!("{text}. {fix}"));
    let mut properties = json!(finding);
    if let Some(fields) = properties.as_object_mut() {
        fields.retain(|key, _| {
            !["rule", "severity", "message", "path", "line", "column", "trace"].contains(&key.as_str())
        });
    }
    let logical = || {
        finding.tool.iter().map(|tool| json!({ "logicalLocations": [{ "name": tool, "kind": "function" }] })).collect()
    };
    let locations: Vec<Json> =
        finding.path.as_ref().map_or_else(logical, |path| vec![location(path, finding.line, finding.column)]);
    let mut result = json!({ "ruleId": finding.rule, "level": finding.severity, "message": message(&text), "locations": locations, "properties": properties });
    if !finding.trace.is_empty() {
        let steps = finding.trace.iter().map(|step| {
            let mut place = location(&step.path, Some(step.line), Some(step.column));
            place["message"] = message(&step.message);
            json!({ "location": place })
        });
        result["codeFlows"] = json!([{ "threadFlows": [{ "locations": steps.collect::<Vec<_>>() }] }]);
    }
    result
}

pub(super) fn document(findings: &[Finding], errors: &Json) -> Json {
    let ids: std::collections::BTreeSet<&str> = findings.iter().map(|finding| finding.rule.as_str()).collect();
    let rule = |id: &str| {
        let cwe = Rule::ALL
            .iter()
            .filter(|rule| rule.id() == id)
            .map(|rule| format!("external/cwe/{}", rule.cwe().to_lowercase()));
        json!({ "id": id, "shortDescription": { "text": id.replace('-', " ") }, "properties": { "tags": cwe.chain(["security".to_owned()]).collect::<Vec<_>>() } })
    };
    let errors = errors.as_array().into_iter().flatten().filter_map(Json::as_str);
    let errors: Vec<_> = errors.map(|text| json!({ "level": "error", "message": message(text) })).collect();
    let driver = json!({ "name": "argwall", "version": env!("CARGO_PKG_VERSION"), "rules": ids.into_iter().map(rule).collect::<Vec<_>>() });
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": driver },
            "invocations": [{ "executionSuccessful": errors.is_empty(), "toolExecutionNotifications": errors }],
            "originalUriBaseIds": { ROOT: { "description": { "text": "The folder that argwall ran in." } } },
            "columnKind": "unicodeCodePoints",
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
