//! Where each client keeps its servers. Adding a client is one row here.

use crate::document::Syntax;
use argwall_core::glob;
use std::path::{Path, PathBuf};

pub struct Client {
    pub name: &'static str,
    /// Dotted paths to its servers, where `*` is any key. The empty path is the top of the file.
    pub keys: &'static [&'static str],
    /// Files in a project, separated by `|`. `*` stands for any text within one name.
    project: &'static str,
    /// The user's and the system's files. `APP` is the platform's folder for settings, and `SYSTEM` the administrator's.
    user: &'static str,
}

const fn client(
    name: &'static str,
    keys: &'static [&'static str],
    project: &'static str,
    user: &'static str,
) -> Client {
    Client { name, keys, project, user }
}

const USUAL: &[&str] = &["mcpServers"];

#[rustfmt::skip]
static CLIENTS: &[Client] = &[
    client("claude-desktop", USUAL, "", "APP/Claude/claude_desktop_config.json|$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"),
    client("claude-code", &["mcpServers", "projects.*.mcpServers"], "", "~/.claude.json|$CLAUDE_CONFIG_DIR/.claude.json"),
    client("claude-code", &["mcpServers", ""], ".mcp.json|.claude-plugin/plugin.json|.claude/agents/*.md", "~/.claude/agents/*.md|~/.claude/plugins/cache/*/*/*/.mcp.json|~/.claude/plugins/cache/*/*/.mcp.json|~/.claude/plugins/cache/*/*/*/.claude-plugin/plugin.json"),
    client("claude-code-managed", USUAL, "", "/etc/claude-code/managed-mcp.json|SYSTEM/ClaudeCode/managed-mcp.json|$ProgramFiles/ClaudeCode/managed-mcp.json"),
    client("cursor", USUAL, ".cursor/mcp.json", "~/.cursor/mcp.json"),
    client("vscode", &["servers"], ".vscode/mcp.json", "APP/Code*/User/mcp.json|APP/Code*/User/profiles/*/mcp.json|~/.vscode-server/data/User/mcp.json"),
    client("vscode", &["mcp.servers", "settings.mcp.servers"], ".vscode/settings.json|*.code-workspace", "APP/Code*/User/settings.json"),
    client("vscode-devcontainer", &["customizations.vscode.mcp.servers"], ".devcontainer/devcontainer.json|.devcontainer/*/devcontainer.json|.devcontainer.json|devcontainer-feature.json", ""),
    client("windsurf", USUAL, "", "~/.codeium/windsurf/mcp_config.json|~/.codeium/mcp_config.json"),
    client("cline", USUAL, "", "APP/Code*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json|~/.cline/data/settings/cline_mcp_settings.json"),
    client("roo", USUAL, ".roo/mcp.json", "APP/Code*/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"),
    client("zed", &["context_servers"], ".zed/settings.json", "~/.config/zed/settings.json|APP/Zed/settings.json"),
    client("gemini", USUAL, ".gemini/settings.json|gemini-extension.json", "~/.gemini/settings.json|~/.gemini/extensions/*/gemini-extension.json|/etc/gemini-cli/settings.json|/etc/gemini-cli/system-defaults.json|SYSTEM/GeminiCli/s*.json|SYSTEM/gemini-cli/s*.json"),
    client("codex", &["mcp_servers"], ".codex/config.toml", "~/.codex/config.toml|$CODEX_HOME/config.toml|/etc/codex/config.toml|SYSTEM/OpenAI/Codex/config.toml"),
    client("goose", &["extensions"], "", "~/.config/goose/config.yaml|APP/Block/goose/config/config.yaml"),
    client("continue", USUAL, ".continue/mcpServers/*.yaml|.continue/mcpServers/*.yml|.continue/mcpServers/*.json", "~/.continue/config.yaml|~/.continue/mcpServers/*.yaml|~/.continue/mcpServers/*.json"),
    client("opencode", &["mcp.servers", "mcp"], "opencode.json|opencode.jsonc|.opencode/opencode.json|.opencode/opencode.jsonc", "~/.config/opencode/opencode.json*|/etc/opencode/opencode.json*|SYSTEM/opencode/opencode.json*|$OPENCODE_CONFIG"),
    client("amazon-q", USUAL, ".amazonq/mcp.json|.amazonq/cli-agents/*.json", "~/.aws/amazonq/mcp.json|~/.aws/amazonq/cli-agents/*.json"),
    client("kiro", USUAL, ".kiro/settings/mcp.json", "~/.kiro/settings/mcp.json"),
    client("copilot-cli", &["mcpServers", ""], ".github/mcp.json", "~/.copilot/mcp-config.json|$COPILOT_HOME/mcp-config.json"),
];

/// For a file that was named, and is no client's by its name.
pub static UNKNOWN: Client = client(
    "unknown",
    &[
        "mcpServers",
        "servers",
        "mcp_servers",
        "context_servers",
        "mcp.servers",
        "mcp",
        "extensions",
        "projects.*.mcpServers",
        "customizations.vscode.mcp.servers",
        "",
    ],
    "",
    "",
);

/// File names that too many programs use to mean anything without their folder.
const COMMON: [&str; 6] = ["settings.json", "config.toml", "config.yaml", "mcp.json", "plugin.json", "s*.json"];

fn patterns(all: &'static str) -> impl Iterator<Item = &'static str> {
    all.split('|').filter(|pattern| !pattern.is_empty())
}

fn ends_with(path: &Path, pattern: &str) -> bool {
    let mut names = path.iter().rev().map(|name| name.to_string_lossy());
    let tail: Vec<&str> = pattern
        .rsplit('/')
        .take_while(|part| !matches!(*part, "" | "~" | "APP" | "SYSTEM") && !part.starts_with('$'))
        .collect();
    let is_distinct = tail.first().is_some_and(|name| !COMMON.contains(name) && !name.starts_with("*."));
    let needed = if is_distinct { 1 } else { tail.len() };
    (is_distinct || needed > 1 || pattern.starts_with("*."))
        && tail.iter().take(needed).all(|part| names.next().is_some_and(|name| glob(part, &name)))
}

impl Client {
    pub fn of(path: &Path) -> Option<&'static Client> {
        let path = std::path::absolute(path).ok()?;
        let is_text = path.extension().is_some_and(|end| {
            ["json", "jsonc", "toml", "yaml", "yml", "md", "code-workspace"].iter().any(|known| end == *known)
        });
        CLIENTS.iter().filter(|_| is_text).find(|client| {
            patterns(client.project).chain(patterns(client.user)).any(|pattern| ends_with(&path, pattern))
        })
    }
}

pub fn syntax(path: &Path) -> Syntax {
    match path.extension().and_then(|end| end.to_str()) {
        Some("toml") => Syntax::Toml,
        Some("yaml" | "yml") => Syntax::Yaml,
        Some("md") => Syntax::FrontMatter,
        _ => Syntax::Json,
    }
}

/// The paths that `pattern` names below `base`. One with no `*` is given whether or not it exists.
pub fn expand(base: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').filter(|part| !part.is_empty()).fold(vec![base.to_owned()], |folders, part| {
        if !part.contains('*') {
            return folders.into_iter().map(|folder| folder.join(part)).collect();
        }
        let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let mut found: Vec<_> = entries
            .filter(|entry| glob(part, &entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .collect();
        found.sort();
        found
    })
}

/// Where the user's and the system's configs are, or would be.
pub fn user_files() -> Vec<(&'static Client, PathBuf)> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let locate = |pattern: &str| {
        let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        let base = match (first, std::env::consts::OS) {
            ("", _) => PathBuf::from("/"),
            ("~", _) => std::env::home_dir()?,
            ("APP", "windows") => variable("APPDATA")?,
            ("APP", "macos") => std::env::home_dir()?.join("Library/Application Support"),
            ("APP", _) => variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))?,
            ("SYSTEM", "macos") => PathBuf::from("/Library/Application Support"),
            ("SYSTEM", _) => variable("ProgramData")?,
            _ => variable(&first[1..])?,
        };
        Some(expand(&base, rest))
    };
    CLIENTS
        .iter()
        .flat_map(|client| patterns(client.user).filter_map(locate).flatten().map(move |path| (client, path)))
        .collect()
}

/// Where a project's configs are, or would be.
pub fn project_files(folder: &Path) -> Vec<(&'static Client, PathBuf)> {
    CLIENTS
        .iter()
        .flat_map(|client| {
            patterns(client.project).flat_map(|pattern| expand(folder, pattern)).map(move |path| (client, path))
        })
        .collect()
}
