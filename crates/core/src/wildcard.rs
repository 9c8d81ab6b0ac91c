//! Names in which `*` stands for any text.

/// Whether `text` fits `pattern`.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut text) = text.strip_prefix(first).and_then(|text| text.strip_suffix(last)) else { return false };
    middle.split('*').all(|part| text.find(part).map(|at| text = &text[at + part.len()..]).is_some())
}
