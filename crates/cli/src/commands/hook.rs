//! `argwall hook`: the policy gate and the log, as a client's pre-tool hook.

use super::run::Gating;
use crate::{Context, output};
use anyhow::{Context as _, Result, ensure};
use argwall_core::{Finding, Severity};
use argwall_launch::{
    Source,
    advisories::Advisories,
    check::{Check, Report},
    config::{Client, Config},
};
use argwall_policy::{Call, Resource, Verdict};
use argwall_store::record::Status;
use serde_json::{Value as Json, json};
use std::{io::Read, path::Path, process::ExitCode};

#[derive(clap::Args)]
pub struct Hook {
    #[command(flatten)]
    gating: Gating,
    /// The profile for entries that an agent adds to an MCP config
    #[arg(long, default_value = "desktop", value_parser = ["desktop", "strict"])]
    profile: String,
    #[command(flatten)]
    strictness: super::check::Strictness,
}

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

impl Caller {
    fn of(event: &Json) -> Self {
        match event["hook_event_name"].as_str().unwrap_or_default() {
            "BeforeTool" => Caller::Gemini,
            "PreToolUse" if event.get("turn_id").is_some() => Caller::Codex,
            "PreToolUse" => Caller::ClaudeCode,
            _ => Caller::Cursor,
        }
    }

    /// `decision` is `deny` or `ask`, with its reason. Never `allow` to Claude Code, which would skip its own prompt.
    fn answer(self, decision: Option<(&str, &str)>) -> Option<Json> {
        match (self, decision) {
            (Caller::ClaudeCode | Caller::Codex, None) => None,
            (Caller::Gemini, None) => Some(json!({})),
            (Caller::Cursor, None) => Some(json!({ "permission": "allow" })),
            (Caller::Gemini, Some((decision, reason))) => Some(json!({ "decision": decision, "reason": reason })),
            (Caller::Cursor, Some((decision, reason))) => {
                Some(json!({ "permission": decision, "user_message": reason, "agent_message": reason }))
            }
            (_, Some((decision, reason))) => Some(
                json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason } }),
            ),
        }
    }
}

/// The server and the tool. The client's own tools go by the server name `client`.
fn names(event: &Json) -> (String, String) {
    let name = event["tool_name"].as_str().unwrap_or("Shell");
    let stated = event["mcp_context"]["server_name"].as_str().zip(event["mcp_context"]["tool_name"].as_str());
    let cursor = || {
        (event["hook_event_name"] == "beforeMCPExecution")
            .then(|| (event["mcp_server_name"].as_str().unwrap_or("unknown"), name))
    };
    let prefixed = || {
        name.strip_prefix("mcp__")
            .map_or_else(|| name.strip_prefix("mcp_")?.split_once('_'), |rest| rest.split_once("__"))
    };
    let (server, tool) = stated.or_else(cursor).or_else(prefixed).unwrap_or(("client", name));
    (server.to_owned(), tool.to_owned())
}

/// The text that a file will have after a write or an edit.
fn edited(old: &str, input: &Json) -> Option<String> {
    let replace = |text: String, edit: &Json| {
        let (from, to) = (edit["old_string"].as_str()?, edit["new_string"].as_str()?);
        let (from, to) = if text.contains(from) {
            (from.to_owned(), to.to_owned())
        } else {
            (from.replace('\n', "\r\n"), to.replace('\n', "\r\n"))
        };
        let everywhere = edit["replace_all"] == true || edit["expected_replacements"].as_u64() > Some(1);
        (text.contains(&from)).then(|| text.replacen(&from, &to, if everywhere { usize::MAX } else { 1 }))
    };
    let whole = ["content", "contents", "file_text"].iter().find_map(|key| input[key].as_str()).map(str::to_owned);
    whole.or_else(|| {
        input["edits"]
            .as_array()
            .map_or(std::slice::from_ref(input), Vec::as_slice)
            .iter()
            .try_fold(old.to_owned(), replace)
    })
}

impl Hook {
    /// The first error that an edit would add to an MCP config.
    fn bad_edit(&self, context: &Context, event: &Json, input: &Json) -> Result<Option<Finding>> {
        let folder = Path::new(event["cwd"].as_str().or(event["workspace_roots"][0].as_str()).unwrap_or("."));
        let patch = ["command", "patch", "input"]
            .iter()
            .find_map(|key| input[key].as_str())
            .filter(|text| text.contains("*** Begin Patch"));
        let patched = patch
            .into_iter()
            .flat_map(str::lines)
            .filter_map(|line| line.strip_prefix("*** ")?.split_once(": "))
            .map(|(_, file)| file.trim());
        let named = ["file_path", "path"].iter().filter_map(|key| input[key].as_str()).filter(|_| {
            ["content", "contents", "file_text", "new_string", "edits"].iter().any(|key| input.get(key).is_some())
        });
        let paths = named
            .chain(patched)
            .map(|file| folder.join(file))
            .flat_map(|path| [argwall_confine::real_path(&path), Some(path)])
            .flatten();
        let Some((client, path)) = paths.into_iter().find_map(|path| Some((Client::of(&path)?, path))) else {
            return Ok(None);
        };
        let (grammars, advisories) = (context.home.grammars()?, Advisories::load(&[])?);
        let strict = (self.profile == "strict").then(|| self.strictness.profile()).transpose()?;
        let check = Check { grammars: &grammars, advisories: &advisories, strict };
        let read = |text: String| {
            let mut report = Report::default();
            Config::parse(Source::new(&path, text, Default::default()), client)
                .map(|config| check.config(&config, &mut report))
                .map(|()| report)
        };
        let old = Source::read(&path).map(|source| source.text).unwrap_or_default();
        let unknown = || {
            Finding::error(
                "config-edit",
                format!("the result of this edit of {} cannot be worked out, so it cannot be checked", path.display()),
            )
            .with_fix("Write the whole file instead.")
        };
        let Some(new) = edited(&old, input).filter(|_| patch.is_none()) else { return Ok(Some(unknown())) };
        let (before, after) = match (read(old).unwrap_or_default(), read(new)) {
            (before, Ok(after)) => (before, after),
            (_, Err(unreadable)) => return Ok(Some(*unreadable)),
        };
        let is_new = |name: &String| {
            after
                .servers
                .iter()
                .filter(|server| server.name == *name)
                .any(|server| !before.servers.iter().any(|old| old.name == *name && old.digest == server.digest))
        };
        // A person may keep a shell wrapper or inline code in their own file. An agent may not add one.
        let is_bad = |finding: &&Finding| {
            finding.severity == Severity::Error
                || ["shell-wrapper", "inline-code", "helper-command"].contains(&finding.rule.as_str())
        };
        let added = after.findings.iter().filter(is_bad).find(|finding| finding.server.as_ref().is_none_or(is_new));
        Ok(added.map(|finding| Finding {
            severity: Severity::Error,
            message: format!("this edit would add a bad entry to {}: {}", path.display(), finding.message),
            ..finding.clone()
        }))
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        // Exit code 2 blocks the call in every client, so an error here fails closed.
        self.decide(context).context("Blocked by argwall (hook)")
    }

    fn decide(&self, context: &Context) -> Result<ExitCode> {
        let (mut bytes, limit) = (Vec::new(), argwall_gateway::framing::LARGEST_MESSAGE);
        ensure!(
            std::io::stdin().take(limit as u64 + 1).read_to_end(&mut bytes)? <= limit,
            "the event is larger than the limit of 64 MiB"
        );
        let event = argwall_gateway::message::parse_strictly(&argwall_core::encoding::decode(&bytes)?.0)
            .context("the event is not JSON")?;
        ensure!(
            event["hook_event_name"].is_string() && (event["tool_name"].is_string() || event["command"].is_string()),
            "the event names no hook or no tool"
        );
        let input = match &event["tool_input"] {
            Json::String(text) => argwall_gateway::message::parse_strictly(text).context("`tool_input` is not JSON")?,
            Json::Null => json!({ "command": event["command"] }),
            input => input.clone(),
        };
        let (client, (server, tool)) = (Caller::of(&event), names(&event));
        let (gate, caller, resource) = (self.gating.gate(context, server)?, self.gating.caller(), Resource::Tool(tool));
        let call = Call { method: "hook", resource: &resource, arguments: &input, caller: &caller };
        let mut ticket = gate.open(&call, "off");
        self.bad_edit(context, &event, &input)?.into_iter().for_each(|finding| ticket.object(finding));
        let mut question = None;
        match gate.check_without_schema(&mut ticket, &call) {
            Verdict::Ask(_) if ticket.refusal().is_some() => {}
            Verdict::Ask(rule)
                if matches!(client, Caller::ClaudeCode | Caller::Cursor) && ticket.rules().approves_in_client() =>
            {
                question = Some(format!("argwall: the rule `{rule}` asks for a person's approval"));
                ticket.note(Finding::new("approval", Severity::Note, "left to the person at the client"));
            }
            // These clients go ahead when a hook takes too long, so the wait must end first.
            Verdict::Ask(rule) => {
                let since = std::time::Instant::now();
                _ = gate.ask(&mut ticket, &rule, &input)
                    && gate.await_answer(&mut ticket, &|| since.elapsed().as_secs() >= 45);
            }
            Verdict::Forward | Verdict::Refuse => {}
        }
        let refusal = gate.finish(ticket, Status::Ok);
        gate.flush();
        client
            .answer(refusal.as_deref().map(|text| ("deny", text)).or(question.as_deref().map(|text| ("ask", text))))
            .iter()
            .for_each(|answer| _ = output::json(answer));
        Ok(ExitCode::SUCCESS)
    }
}
