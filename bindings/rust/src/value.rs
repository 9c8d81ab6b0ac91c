//! A caller's value, and the types that narrow it.

use crate::Error;
use argwall_core::{builder::Given, glob, typed};
use serde::Deserialize;
use std::path::PathBuf;

#[derive(Clone, Debug, Deserialize)]
pub struct Value {
    items: Vec<String>,
    #[serde(default)]
    kind: Kind,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Text,
    GitRef,
    Uuid,
    Path(PathBuf),
    Url {
        schemes: Vec<String>,
        hosts: Vec<String>,
    },
    Options(Vec<String>),
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        [text].into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        vec![text].into()
    }
}

impl<T: AsRef<str>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self { items: items.iter().map(|item| item.as_ref().to_owned()).collect(), kind: Kind::Text }
    }
}

impl<T: AsRef<str>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl Value {
    pub fn git_ref(value: impl Into<Value>) -> Self {
        Self { kind: Kind::GitRef, ..value.into() }
    }

    pub fn uuid(value: impl Into<Value>) -> Self {
        Self { kind: Kind::Uuid, ..value.into() }
    }

    /// A path inside `root`, after symlinks. The program gets it as an absolute path.
    pub fn path(value: impl Into<Value>, root: impl Into<PathBuf>) -> Self {
        Self { kind: Kind::Path(root.into()), ..value.into() }
    }

    /// With no `hosts`, any host. `*` in one stands for any text.
    pub fn url(value: impl Into<Value>, schemes: &[&str], hosts: &[&str]) -> Self {
        Self { kind: Kind::Url { schemes: owned(schemes), hosts: owned(hosts) }, ..value.into() }
    }

    /// Options of the caller's choosing, each of which must be among `allowed`.
    pub fn options(value: impl Into<Value>, allowed: &[&str]) -> Self {
        Self { kind: Kind::Options(owned(allowed)), ..value.into() }
    }

    /// The item as the program will get it. The error is what it should have been.
    fn narrow(&self, item: &str) -> Result<String, String> {
        let only = |fits: bool, expected: &str| if fits { Ok(item.to_owned()) } else { Err(expected.to_owned()) };
        match &self.kind {
            Kind::Text | Kind::Options(_) => Ok(item.to_owned()),
            Kind::GitRef => only(typed::is_git_ref(item), "a git revision, such as `main` or `HEAD~1`"),
            Kind::Uuid => only(typed::is_uuid(item), "a UUID"),
            Kind::Path(root) => {
                let inside = argwall_confine::real_path(root).and_then(|root| {
                    argwall_confine::real_path(&root.join(item)).filter(|path| path.starts_with(root))
                });
                inside
                    .and_then(|path| path.into_os_string().into_string().ok())
                    .ok_or(format!("a path inside {}", root.display()))
            }
            Kind::Url { schemes, hosts } => {
                let listed = |url: &url::Url| {
                    hosts.is_empty() || hosts.iter().any(|host| glob(host, url.host_str().unwrap_or_default()))
                };
                // The program gets the parsed form, so it cannot read another host out of the same text.
                let url = url::Url::parse(item).ok().filter(|url| {
                    schemes.iter().any(|scheme| scheme == url.scheme()) && url.username().is_empty() && listed(url)
                });
                url.map(Into::into).ok_or(format!(
                    "a URL with the scheme {} on {}",
                    schemes.join(" or "),
                    if hosts.is_empty() { "any host".to_owned() } else { hosts.join(" or ") }
                ))
            }
        }
    }

    pub(crate) fn given(&self, name: &str) -> Result<Given, Error> {
        let items = self.items.iter().map(|item| self.narrow(item)).collect::<Result<_, _>>();
        let items = items
            .map_err(|expected| Error::refused("parameter", format!("the value of `{name}` must be {expected}")))?;
        Ok(Given {
            name: name.to_owned(),
            items,
            options: if let Kind::Options(allowed) = &self.kind { Some(allowed.clone()) } else { None },
        })
    }
}
