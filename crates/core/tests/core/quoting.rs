//! The ways in which servers put a value into a shell's script.

#![cfg(test)]

pub type Quoting = fn(&str) -> String;

pub const CARELESS: &[Quoting] = &[
    str::to_owned,
    |text| text.trim().to_owned(),
    |text| format!("'{text}'"),
    |text| format!("\"{text}\""),
    |text| serde_json::Value::from(text).to_string(),
    |text| text.replace([';', '&', '|'], ""),
    |text| text.replace(',', " "),
    |text| text.replace(' ', "\\ "),
    |text| format!("\"{}\"", text.replace('"', "\\\"")),
    |text| format!("\"{}\"", text.replace('"', "")),
    |text| format!("'{}'", text.replace('\'', "\\'")),
    |text| text.split_whitespace().collect::<Vec<_>>().join(" "),
    |text| if text.contains(' ') { format!("\"{text}\"") } else { text.to_owned() },
];

pub const CORRECT: &[Quoting] = &[
    single,
    double,
    backslashes,
    |text| single(text.trim()),
    |text| format!("'{}'", text.replace('\'', "'\"'\"'")),
    |text| text.split(',').map(single).collect::<Vec<_>>().join("','"),
];

pub fn single(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn double(text: &str) -> String {
    let escaped = ['\\', '$', '`', '"'].iter().fold(text.to_owned(), |text, c| text.replace(*c, &format!("\\{c}")));
    format!("\"{escaped}\"")
}

/// As Ruby's `shellescape` does it.
fn backslashes(text: &str) -> String {
    let escaped = |c: char| match c {
        '\n' => "'\n'".to_owned(),
        _ if c.is_ascii_alphanumeric() || "_-.,:+/@".contains(c) => c.to_string(),
        _ => format!("\\{c}"),
    };
    if text.is_empty() { "''".to_owned() } else { text.chars().map(escaped).collect() }
}
