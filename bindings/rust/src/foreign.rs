//! The one entry point that the Python and Node packages share, so that neither holds logic of its own.

use crate::{Admitted, Command, Error, Gate};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Template(String),
    Argv(Command),
    Run(Command),
    Judge { argv: Vec<String>, values: Json },
    ValidateLaunch { entry: Json, root: PathBuf, interpreters: Vec<String> },
    Gate { server: String, policy: Option<PathBuf>, home: Option<PathBuf>, context: BTreeMap<String, String> },
    Admit { gate: usize, tool: String, arguments: Json },
    Finish { call: u64, succeeded: bool },
}

/// What the other language refers to by number.
struct Handles {
    gates: Vec<Arc<Gate>>,
    calls: BTreeMap<u64, Admitted>,
    next_call: u64,
}

fn handles() -> MutexGuard<'static, Handles> {
    static HANDLES: Mutex<Handles> = Mutex::new(Handles { gates: Vec::new(), calls: BTreeMap::new(), next_call: 0 });
    HANDLES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn answer(request: &str) -> Result<Json, Error> {
    let unknown = || Error::Usage("there is no such handle".to_owned());
    Ok(
        match serde_json::from_str(request)
            .map_err(|cause| Error::Usage(format!("a value or setting cannot be used: {cause}")))?
        {
            Request::Template(template) => json!(argwall_core::builder::parse_template(&template)),
            Request::Argv(command) => command.argv()?.into(),
            Request::Run(command) => json!(command.run()?),
            Request::Judge { argv, values } => json!(crate::judge(&argv, &values)),
            Request::ValidateLaunch { entry, root, interpreters } => {
                json!(crate::validate_launch(&entry, &root, &interpreters)?)
            }
            Request::Gate { server, policy, home, context } => {
                let (gate, gates) = (Gate::new(&server, policy, home, context)?, &mut handles().gates);
                gates.push(Arc::new(gate));
                (gates.len() - 1).into()
            }
            Request::Admit { gate, tool, arguments } => {
                let gate = handles().gates.get(gate).cloned().ok_or_else(unknown)?;
                let (admitted, mut handles) = (gate.admit(&tool, &arguments)?, handles());
                handles.next_call += 1;
                let call = handles.next_call;
                handles.calls.insert(call, admitted);
                call.into()
            }
            Request::Finish { call, succeeded } => {
                let admitted = handles().calls.remove(&call).ok_or_else(unknown)?;
                admitted.finish(succeeded)?.into()
            }
        },
    )
}

/// Takes a request as JSON, and gives `[kind, value]` as JSON, where the kind is `ok` or an error's.
pub fn call(request: &str) -> String {
    let answer = answer(request).map_or_else(
        |error| match error {
            Error::Refused(_) => ("refused", error.to_string().into()),
            Error::Usage(_) => ("usage", error.to_string().into()),
            Error::Timeout(_) => ("timeout", error.to_string().into()),
            Error::Failed(_) => ("failed", error.to_string().into()),
        },
        |value| ("ok", value),
    );
    serde_json::to_string(&answer).unwrap_or_default()
}
