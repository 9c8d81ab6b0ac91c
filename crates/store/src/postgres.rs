//! The state and the log in PostgreSQL.

use crate::{
    Error, Result,
    database::{self, Cell, Database, Row, Session},
};
use postgres::{Client, Config, Statement, config::SslMode, types::ToSql};
use std::{
    collections::HashMap,
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

const MOST_CONNECTIONS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Postgres {
    config: Config,
    /// The idle connections, and the number in use.
    pool: Mutex<(Vec<Open>, usize)>,
    freed: Condvar,
}

struct Open {
    client: Client,
    statements: HashMap<String, Statement>,
}

fn failed(error: impl std::error::Error) -> Error {
    let cause = error.source().map_or(error.to_string(), |source| format!("{error}: {source}"));
    Error::Database { place: "PostgreSQL".to_owned(), cause }
}

impl Session for Open {
    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>> {
        let statement = match self.statements.get(sql) {
            Some(statement) => statement.clone(),
            None => self.client.prepare(sql).map_err(failed)?,
        };
        self.statements.insert(sql.to_owned(), statement.clone());
        let parameters = parameters.iter().map(|cell| match cell {
            Cell::Number(number) => number as &(dyn ToSql + Sync),
            Cell::Text(text) => text,
        });
        let rows = self.client.query(&statement, &parameters.collect::<Vec<_>>()).map_err(failed)?;
        let cell = |row: &postgres::Row, column| {
            row.try_get(column).map_or_else(|_| Cell::Text(row.try_get(column).unwrap_or_default()), Cell::Number)
        };
        Ok(rows.iter().map(|row| Row((0..row.len()).map(|column| cell(row, column)).collect())).collect())
    }
}

impl Open {
    fn transaction(&mut self, lock: &str, work: &mut dyn FnMut(&mut dyn Session) -> Result<()>) -> Result<()> {
        let key = i64::from_str_radix(&crate::digest(&[lock.as_bytes()])[..15], 16).unwrap_or_default();
        self.client.batch_execute(&format!("BEGIN; SELECT pg_advisory_xact_lock({key})")).map_err(failed)?;
        work(self)?;
        self.client.batch_execute("COMMIT").map_err(failed)
    }
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let mut config: Config = url.parse().map_err(failed)?;
        config.connect_timeout(PATIENCE).tcp_user_timeout(PATIENCE * 2).application_name("argwall");
        Ok(Self { config, pool: Mutex::default(), freed: Condvar::new() })
    }

    fn connect(&self) -> Result<Open> {
        let client = if self.config.get_ssl_mode() == SslMode::Require {
            let roots = rustls_native_certs::load_native_certs().certs;
            let mut store = rustls::RootCertStore::empty();
            store.add_parsable_certificates(roots);
            let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
            let tls = tls
                .with_safe_default_protocol_versions()
                .map_err(failed)?
                .with_root_certificates(store)
                .with_no_client_auth();
            self.config.connect(tokio_postgres_rustls::MakeRustlsConnect::new(tls))
        } else {
            self.config.connect(postgres::NoTls)
        };
        let mut open = Open { client: client.map_err(failed)?, statements: HashMap::new() };
        // A replica that hangs inside a transaction must not hold the others up for long.
        let limits = "SET statement_timeout = '5s'; SET idle_in_transaction_session_timeout = '5s'; SET client_min_messages = error";
        open.client.batch_execute(limits).map_err(failed)?;
        open.transaction("schema", &mut |session| database::migrate(session, "the PostgreSQL database"))?;
        Ok(open)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Open) -> Result<T>) -> Result<T> {
        let pool = || self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.freed.wait_timeout_while(pool(), PATIENCE * 2, |(_, used)| *used >= MOST_CONNECTIONS);
        let (mut taken, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            return Err(failed(std::io::Error::other("every connection is busy")));
        }
        taken.1 += 1;
        let idle = taken.0.pop();
        drop(taken);
        let done = idle.map_or_else(|| self.connect(), Ok).and_then(|mut open| Ok((work(&mut open)?, open)));
        let mut pool = pool();
        pool.1 -= 1;
        self.freed.notify_one();
        match done {
            Ok((result, open)) => {
                pool.0.push(open);
                Ok(result)
            }
            // The other connections are most likely broken too.
            Err(error) => {
                pool.0.clear();
                Err(error)
            }
        }
    }
}

impl Database for Postgres {
    fn query(&self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>> {
        self.with(|open| open.query(sql, parameters))
    }

    fn transaction(&self, lock: &str, work: &mut dyn FnMut(&mut dyn Session) -> Result<()>) -> Result<()> {
        self.with(|open| open.transaction(lock, work))
    }
}
