//! A record in the Common Event Format.

use argwall_store::{Record, record::Decision};

pub(super) fn line(record: &Record) -> String {
    let (request, outcome) = (&record.request, &record.outcome);
    let finding = outcome.findings.first();
    let header = |text: &str| text.replace('\\', r"\\").replace('|', r"\|");
    let fields = [
        ("rt", request.time.as_millisecond().to_string()),
        ("externalId", record.id.clone()),
        ("act", outcome.decision.name().to_owned()),
        ("outcome", outcome.status.name().to_owned()),
        ("suser", request.caller.clone()),
        ("destinationServiceName", request.server.clone()),
        ("request", request.tool.clone()),
        ("msg", finding.map(|finding| finding.message.clone()).unwrap_or_default()),
    ];
    let fields = fields.map(|(key, text)| format!("{key}={}", text.replace('\\', r"\\").replace('=', r"\=")));
    let (rule, severity) =
        (finding.map_or("call", |finding| &finding.rule), if outcome.decision == Decision::Allow { 1 } else { 8 });
    format!(
        "CEF:0|argwall|argwall|{}|{}|{}|{severity}|{}",
        env!("CARGO_PKG_VERSION"),
        header(rule),
        header(&request.method),
        fields.join(" ")
    )
}
