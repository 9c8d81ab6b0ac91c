//! The shared log: one row a line, in one chain for all replicas.

use super::{Cursor, Entry, Header, Keeping, Log, SUFFIX, VERSION, seal, unseal};
use crate::{Result, database::Database};
use std::sync::Arc;

/// A header is written every so many rows. Retention cuts only there, so that what is left can be verified.
const STRIDE: i64 = 10_000;

pub(crate) struct TableLog(Arc<dyn Database>);

impl TableLog {
    pub fn new(database: Arc<dyn Database>) -> Self {
        Self(database)
    }
}

impl Log for TableLog {
    fn append_line(&self, body: Vec<u8>, keeping: Keeping) -> Result<()> {
        self.0.transaction("log", &mut |session| {
            let last =
                session.query(&format!("SELECT seq, right(line, {SUFFIX}) FROM log ORDER BY seq DESC LIMIT 1"), &[])?;
            let mut number = last.first().map_or(0, |row| row.number(0));
            let mut head =
                last.first().and_then(|row| Some(unseal(row.text(1).as_bytes())?.1.to_owned())).unwrap_or_default();
            let (now, mut lines) = (crate::state::now(), vec![body.clone()]);
            if number % STRIDE == 0 {
                let expired = session.query(
                    "SELECT seq FROM log WHERE time < $1 AND seq % $2 = 1 ORDER BY seq DESC LIMIT 1",
                    &[(now - keeping.retain.as_millis() as i64).into(), STRIDE.into()],
                )?;
                session.query(
                    "DELETE FROM log WHERE seq < $1",
                    &[expired.first().map_or(0, |row| row.number(0)).into()],
                )?;
                let oldest = session
                    .query("SELECT seq FROM log ORDER BY seq LIMIT 1", &[])?
                    .first()
                    .map_or(1, |row| row.number(0));
                let header = Header { previous: head.clone(), oldest: oldest as u64 };
                lines.insert(0, Entry { v: VERSION, header: Some(header), ..Entry::default() }.body());
            }
            for mut line in lines {
                (head, number) = (seal(&mut line, &head), number + 1);
                let line = String::from_utf8_lossy(&line);
                session
                    .query("INSERT INTO log VALUES ($1, $2, $3)", &[number.into(), now.into(), line.as_ref().into()])?;
            }
            Ok(())
        })
    }

    fn read_lines(&self, cursor: &mut Cursor, each: &mut dyn FnMut(Cursor, &[u8]) -> Result<bool>) -> Result<()> {
        loop {
            let rows = self.0.query(
                "SELECT seq, line FROM log WHERE seq > $1 ORDER BY seq LIMIT 2000",
                &[(cursor.0 as i64).into()],
            )?;
            for row in &rows {
                cursor.0 = row.number(0) as u64;
                if !each(*cursor, row.text(1).as_bytes())? {
                    return Ok(());
                }
            }
            if rows.is_empty() {
                return Ok(());
            }
        }
    }

    fn near_end(&self, lines: u64) -> Result<Cursor> {
        let last = self.0.query("SELECT seq FROM log ORDER BY seq DESC LIMIT 1", &[])?;
        Ok(Cursor((last.first().map_or(0, |row| row.number(0)) as u64).saturating_sub(lines), 0))
    }

    fn describe(&self, place: Cursor) -> String {
        format!("row {} of the table `log`", place.0)
    }
}
