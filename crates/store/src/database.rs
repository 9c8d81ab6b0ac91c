//! The one interface to a database. The SQL above it keeps to what SQLite and PostgreSQL have in common.

use crate::{Error, Result};

/// Each step takes the schema from one version to the next. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema/1.sql"), include_str!("schema/2.sql")];

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Number(i64),
    Text(String),
}

pub(crate) struct Row(pub Vec<Cell>);

pub(crate) trait Session {
    /// Parameters are `$1`, `$2`, … and first appear in that order.
    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>>;
}

pub(crate) trait Database: Send + Sync {
    fn query(&self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>>;

    /// Must come before a quarantine is saved.
    fn announce_quarantine(&self) -> Result<()> {
        Ok(())
    }

    /// `false` only if it is sure, with no query, that there has never been one. Every call asks.
    fn may_hold_quarantine(&self) -> bool {
        true
    }

    /// Runs `work` whole or not at all, and never beside another with the same `lock`.
    fn transaction(&self, lock: &str, work: &mut dyn FnMut(&mut dyn Session) -> Result<()>) -> Result<()>;
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Cell::Number(number)
    }
}

impl From<&str> for Cell {
    /// PostgreSQL cannot hold a NUL.
    fn from(text: &str) -> Self {
        Cell::Text(text.replace('\0', "\u{fffd}"))
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl Row {
    pub fn number(&self, column: usize) -> i64 {
        if let Some(Cell::Number(number)) = self.0.get(column) { *number } else { 0 }
    }

    pub fn text(&self, column: usize) -> &str {
        if let Some(Cell::Text(text)) = self.0.get(column) { text } else { "" }
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column))
            .map_err(|cause| Error::Damaged(format!("a row of the state is damaged: {cause}")))
    }
}

pub(crate) fn json(value: &impl serde::Serialize) -> Cell {
    Cell::Text(serde_json::to_string(value).unwrap_or_default())
}

/// Whether the schema is this version's. A newer one is an error.
pub(crate) fn is_current(version: i64, place: &str) -> Result<bool> {
    let known = MIGRATIONS.len() as i64;
    if version > known {
        Err(Error::Newer { what: place.to_owned(), found: version, known })
    } else {
        Ok(version == known)
    }
}

/// Brings the schema up to date. The caller holds a transaction.
pub(crate) fn migrate(session: &mut dyn Session, place: &str) -> Result<()> {
    session.query("CREATE TABLE IF NOT EXISTS schema_version (version BIGINT NOT NULL)", &[])?;
    let version = session.query("SELECT version FROM schema_version", &[])?.first().map_or(0, |row| row.number(0));
    if !is_current(version, place)? {
        let statements = MIGRATIONS.iter().skip(version as usize).flat_map(|step| step.split(';'));
        statements.filter(|sql| !sql.trim().is_empty()).try_for_each(|sql| session.query(sql, &[]).map(drop))?;
        session.query("DELETE FROM schema_version", &[])?;
        session.query("INSERT INTO schema_version VALUES ($1)", &[(MIGRATIONS.len() as i64).into()])?;
    }
    Ok(())
}
