//! `argwall probe`

use crate::{
    Context, output,
    report::{self, FailOn, Report},
};
use anyhow::{Context as _, Result, ensure};
use argwall_core::{Finding, display::escape};
use argwall_gateway::probe::{self, Coverage, INJECTION, Setup, Status, TRAVERSAL};
use argwall_launch::config::{Launch, Transport, search::project_of};
use argwall_policy::{
    alerts::tell,
    edit::scalar,
    units::{FromText, Parsed},
};
use std::{collections::BTreeMap, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

#[derive(clap::Args)]
pub struct Probe {
    /// Probe the local entries of a client's config
    #[arg(long, value_name = "CONFIG", conflicts_with = "command")]
    server: Option<PathBuf>,
    /// The server's name; with --server, the one entry to probe
    #[arg(long)]
    name: Option<String>,
    /// Example arguments, fixture files, set-up calls and tools to skip
    #[arg(long, value_name = "FILE")]
    setup: Option<PathBuf>,
    /// A loopback address that the server may reach
    #[arg(long, value_name = "IP:PORT")]
    mock: Vec<String>,
    /// Your own values, one a line, tried under the same confinement
    #[arg(long, value_name = "FILE")]
    payloads: Option<PathBuf>,
    /// Only this technique: SAFE-T1101 (injection) or SAFE-T1105 (path traversal)
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = technique)]
    check: Vec<&'static str>,
    /// How long one call may take
    #[arg(long, default_value = "10s", value_parser = super::duration)]
    timeout: Duration,
    /// Also fail if a parameter was not reached
    #[arg(long)]
    require_coverage: bool,
    /// Write the typed parameters that close what was found
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "argwall-policy.yaml")]
    emit_policy: Option<PathBuf>,
    #[arg(long, default_value = "text", value_parser = ["text", "json", "sarif", "junit"])]
    format: String,
    /// Exit with 1 if there is a finding this grave
    #[arg(long, value_enum, default_value_t, value_name = "SEVERITY")]
    fail_on: FailOn,
    /// The server's command
    #[arg(trailing_var_arg = true, required_unless_present = "server", value_name = "SERVER")]
    command: Vec<String>,
}

const POLICY_HEADING: &str = "# Written by `argwall probe`: types for the parameters that it found open.";

fn technique(id: &str) -> Result<&'static str, String> {
    let id = id.to_ascii_uppercase().replace("SAF-", "SAFE-");
    [INJECTION, TRAVERSAL]
        .into_iter()
        .find(|known| *known == id)
        .ok_or(format!("probe checks only {INJECTION} and {TRAVERSAL}"))
}

fn status_name(status: Status) -> String {
    serde_json::json!(status).as_str().unwrap_or_default().to_owned()
}

fn policy(findings: &[Finding]) -> String {
    let mut servers: BTreeMap<_, BTreeMap<_, BTreeMap<_, Vec<&str>>>> = BTreeMap::new();
    for finding in findings {
        let (Some(server), Some(tool), Some(parameter)) = (&finding.server, &finding.tool, &finding.parameter) else {
            continue;
        };
        let kind = match finding.rule.as_str() {
            "open-command" => "as: command",
            "path-traversal" => "as: path, within: [.]",
            "option-injection" if finding.program.as_deref() == Some("git") && !probe::is_path(parameter) => {
                "as: git-ref"
            }
            "program-injection" | "environment-injection" => "enum: []",
            _ => r#"pattern: "[A-Za-z0-9_./][A-Za-z0-9_./-]*""#,
        };
        servers.entry(server).or_default().entry(tool).or_default().entry(parameter).or_default().push(kind);
    }
    let mut text = format!(
        "{POLICY_HEADING}\n# Widen a pattern, or fill an empty enum, as far as honest values need.\nversion: 1\n{}",
        if servers.is_empty() { "" } else { "servers:\n" }
    );
    for (server, tools) in servers {
        text += &format!("  {}:\n    tools:\n", scalar(server));
        for (tool, parameters) in tools {
            text += &format!("      {}:\n        parameters:\n", scalar(tool));
            text.extend(
                parameters
                    .iter()
                    .map(|(name, kinds)| format!("          {}: {{{}}}\n", scalar(name), kinds.join(", "))),
            );
        }
    }
    text
}

impl Probe {
    fn junit(&self, found: &probe::Report) -> String {
        let xml = |text: &str| {
            escape(text)
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;")
                .replace(['\u{fffe}', '\u{ffff}'], "?")
        };
        let case = |class: &str, name: &str, outcome: Option<(&str, &str)>| {
            let inner = outcome
                .map(|(element, message)| format!("<{element} message=\"{}\"/>", xml(message)))
                .unwrap_or_default();
            format!("    <testcase classname=\"{}\" name=\"{}\">{inner}</testcase>\n", xml(class), xml(name))
        };
        let of_parameter = |Coverage { server, tool, parameter, status, detail }: &Coverage| {
            let finding = found.findings.iter().find(|finding| {
                [&finding.server, &finding.tool, &finding.parameter].map(Option::as_ref)
                    == [server, tool, parameter].map(Some)
            });
            let unreached = (*status == Status::NotReached)
                .then_some((if self.require_coverage { "failure" } else { "skipped" }, detail.as_str()));
            case(
                &format!("{server}.{tool}"),
                parameter,
                finding.map(|finding| ("failure", finding.message.as_str())).or(unreached),
            )
        };
        let cases: String = found
            .coverage
            .iter()
            .map(of_parameter)
            .chain(found.failed.iter().map(|why| case("probe", "server", Some(("error", why)))))
            .collect();
        let [tests, failures, errors, skipped] =
            ["<testcase", "<failure", "<error", "<skipped"].map(|element| cases.matches(element).count());
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"argwall probe\" tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }

    fn setup(&self) -> Result<Setup> {
        let mut setup: Setup =
            self.setup.as_deref().map(argwall_policy::file::read_yaml).transpose()?.unwrap_or_default();
        ensure!(
            setup.version.is_none_or(|version| version == 1),
            "the set-up file has a format version that this argwall does not read"
        );
        let beside = std::path::absolute(self.setup.clone().unwrap_or(".".into()))?.with_file_name("");
        setup.copy.values_mut().chain(&mut setup.read).for_each(|path| *path = beside.join(&*path));
        for text in &self.mock {
            setup
                .mocks
                .push(Parsed { value: FromText::from_text(text).map_err(anyhow::Error::msg)?, text: text.clone() });
        }
        Ok(setup)
    }

    /// Each server's name, with how it starts or why it cannot.
    fn servers(&self, grammars: &argwall_core::Grammars) -> Result<Vec<(String, Result<Launch, String>)>> {
        let Some(path) = &self.server else {
            ensure!(!self.command[0].contains("://"), "probe starts a local server; it does not probe URLs");
            let name = self.name.clone().unwrap_or_else(|| argwall_gateway::server_name(&self.command, grammars));
            return Ok(vec![(
                name,
                Ok(Launch { command: self.command[0].clone(), args: self.command[1..].to_vec(), ..Launch::default() }),
            )]);
        };
        let mut servers = Vec::new();
        for (config, _) in super::protect::configs(std::slice::from_ref(path))?.0 {
            let project = project_of(&config.source.path);
            for entry in config
                .entries
                .iter()
                .filter(|entry| self.name.as_ref().map_or(entry.enabled, |name| *name == entry.name))
            {
                if entry.transport != Transport::Stdio {
                    tell(&format!("{} is not a local server, so it is not probed", entry.name));
                    continue;
                }
                let launch = entry.launch().expanded(&project).map(|mut launch| {
                    let folder = project.join(launch.cwd.take().unwrap_or_default());
                    let files =
                        launch.args.iter_mut().chain([&mut launch.command]).filter(|word| folder.join(word).is_file());
                    files.for_each(|word| *word = folder.join(&*word).display().to_string());
                    launch
                });
                servers
                    .push((entry.name.clone(), launch.map_err(|variable| format!("only its client knows {variable}"))));
            }
        }
        ensure!(!servers.is_empty(), "{} has no local server to probe", path.display());
        Ok(servers)
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let lines = |path: &PathBuf| Ok::<_, anyhow::Error>(argwall_core::encoding::decode(&std::fs::read(path)?)?.0);
        let payloads = self
            .payloads
            .as_ref()
            .map(|path| lines(path).with_context(|| format!("cannot read {}", path.display())))
            .transpose()?
            .unwrap_or_default();
        let probe = probe::Probe {
            setup: self.setup()?,
            payloads: payloads.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect(),
            techniques: if self.check.is_empty() { vec![INJECTION, TRAVERSAL] } else { self.check.clone() },
            timeout: self.timeout,
            grammars: Arc::new(context.home.grammars()?),
        };
        let (mut found, is_text) = (probe::Report::default(), self.format == "text");
        for (name, launch) in self.servers(&probe.grammars)? {
            let progress = |number, total, tool: &str| {
                if is_text {
                    tell(&format!("{name}: [{number}/{total}] {tool}"));
                }
            };
            let probed = launch.and_then(|launch| {
                probe
                    .server(&name, &launch.words(), &launch.env, &mut found, &progress)
                    .map_err(|error| error.to_string())
            });
            found.failed.extend(probed.err().map(|why| format!("{name}: {why}")));
        }
        match clap::ValueEnum::from_str(&self.format, false) {
            Ok(format) => {
                _ = Report { format, fail_on: self.fail_on }.print(
                    &found.findings,
                    serde_json::json!({ "coverage": found.coverage, "errors": found.failed }),
                    &|_| None,
                )
            }
            Err(_) => _ = output::raw(self.junit(&found).as_bytes()),
        }
        let unreached = found.coverage.iter().filter(|row| row.status == Status::NotReached).count();
        if is_text {
            output::table(
                ["TOOL", "PARAMETER", "STATUS", "DETAIL"],
                found
                    .coverage
                    .iter()
                    .map(|row| [row.tool.clone(), row.parameter.clone(), status_name(row.status), row.detail.clone()]),
            );
            say!();
            say!(
                "{}, {unreached} not reached: {}.",
                output::count(found.coverage.len(), "parameter"),
                report::tally(&found.findings)
            );
        }
        if let Some(path) = &self.emit_policy {
            let old = std::fs::read(path).unwrap_or_default();
            ensure!(
                old.is_empty() || old.starts_with(POLICY_HEADING.as_bytes()),
                "{} exists and was not written by `probe`; choose another file",
                path.display()
            );
            argwall_store::home::replace_file(path, policy(&found.findings).as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        found.failed.iter().for_each(|why| tell(&format!("error: {why}")));
        Ok(match () {
            () if !found.failed.is_empty() => ExitCode::from(2),
            () if self.require_coverage && unreached > 0 => ExitCode::from(1),
            () => self.fail_on.exit_code(&found.findings),
        })
    }
}
