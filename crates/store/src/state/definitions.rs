//! Each tool's definition as first seen, and what the server offers in its place.

use super::State;
use crate::Result;
use serde::Serialize;
use std::collections::HashMap;

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub server: String,
    pub tool: String,
    pub pinned: String,
    pub offered: String,
}

impl State {
    /// Pins the tools that are new, and gives those that differ from their pins, each with whether that is news.
    pub fn compare_definitions(&self, server: &str, tools: &[(String, String)]) -> Result<Vec<(Change, bool)>> {
        let rows = self.0.query("SELECT tool, pinned, offered FROM definitions WHERE server = $1", &[server.into()])?;
        let known: HashMap<&str, (&str, &str)> =
            rows.iter().map(|row| (row.text(0), (row.text(1), row.text(2)))).collect();
        let is_news =
            |(tool, offered): &&(String, String)| known.get(tool.as_str()).is_none_or(|(_, last)| last != offered);
        if tools.iter().any(|tool| is_news(&tool)) {
            self.0.transaction("definitions", &mut |session| {
                let sql = "INSERT INTO definitions VALUES ($1, $2, $3, $3) ON CONFLICT (server, tool) DO UPDATE SET offered = excluded.offered";
                tools.iter().filter(is_news).try_for_each(|(tool, offered)| session.query(sql, &[server.into(), tool.into(), offered.into()]).map(drop))
            })?;
        }
        let change = |entry: &(String, String)| {
            let (pinned, _) = known.get(entry.0.as_str()).filter(|(pinned, _)| *pinned != entry.1)?;
            let change = Change {
                server: server.into(),
                tool: entry.0.clone(),
                pinned: (*pinned).into(),
                offered: entry.1.clone(),
            };
            Some((change, is_news(&entry)))
        };
        Ok(tools.iter().filter_map(change).collect())
    }

    pub fn changed_definitions(&self) -> Result<Vec<Change>> {
        let rows = self.0.query(
            "SELECT server, tool, pinned, offered FROM definitions WHERE pinned <> offered ORDER BY server, tool",
            &[],
        )?;
        let text = |row: &crate::database::Row, column| row.text(column).to_owned();
        Ok(rows
            .iter()
            .map(|row| Change { server: text(row, 0), tool: text(row, 1), pinned: text(row, 2), offered: text(row, 3) })
            .collect())
    }

    pub fn pinned_definition(&self, server: &str, tool: &str) -> Result<Option<String>> {
        let rows = self
            .0
            .query("SELECT pinned FROM definitions WHERE server = $1 AND tool = $2", &[server.into(), tool.into()])?;
        Ok(rows.first().map(|row| row.text(0).to_owned()))
    }

    /// Pins exactly the definition that was shown, even if the server has offered another since.
    pub fn accept_definition(&self, change: &Change) -> Result<()> {
        let row = [(&change.offered).into(), (&change.server).into(), (&change.tool).into()];
        self.0.query("UPDATE definitions SET pinned = $1 WHERE server = $2 AND tool = $3", &row).map(drop)
    }
}
