//! A log search server on the command builder. It speaks just enough MCP to need no SDK.

use argwall_command::{Command, Error, Settings, Value};
use serde_json::{Value as Json, json};

fn search_logs(pattern: &str, directory: &str) -> Result<String, Error> {
    let command = Command::new("grep -r {pattern} {directory}")
        .value("pattern", pattern)
        .value("directory", Value::path(directory, "."));
    Ok(command.settings(Settings { timeout: Some(30.0), ..Settings::default() }).run()?.stdout)
}

fn answer(method: &str, params: &Json) -> Json {
    let text = |name: &str| params["arguments"][name].as_str().unwrap_or_default();
    let properties = json!({ "pattern": { "type": "string" }, "directory": { "type": "string" } });
    match method {
        "initialize" => {
            json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": "log-search", "version": "1" } })
        }
        "tools/list" => {
            json!({ "tools": [{ "name": "search_logs", "inputSchema": { "type": "object", "properties": properties, "required": ["pattern", "directory"] } }] })
        }
        "tools/call" => {
            let found = search_logs(text("pattern"), text("directory"));
            json!({ "isError": found.is_err(), "content": [{ "type": "text", "text": found.unwrap_or_else(|error| error.to_string()) }] })
        }
        _ => json!({}),
    }
}

fn main() {
    for request in
        std::io::stdin().lines().map_while(Result::ok).filter_map(|line| serde_json::from_str::<Json>(&line).ok())
    {
        if let Some((id, method)) = request.get("id").zip(request["method"].as_str()) {
            println!("{}", json!({ "jsonrpc": "2.0", "id": id, "result": answer(method, &request["params"]) }));
        }
    }
}
