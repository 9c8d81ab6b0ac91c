//! The native part of the Node package.

use napi::{Env, Result, bindgen_prelude::Object};
use napi_derive::napi;

#[napi]
pub fn call(request: String) -> String {
    argwall_command::foreign::call(&request)
}

/// On a thread of its own: a call can wait long for a process or a person, and Node's pool has only four.
#[napi]
pub fn call_async(env: &Env, request: String) -> Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    std::thread::spawn(move || {
        let answer = argwall_command::foreign::call(&request);
        deferred.resolve(move |_| Ok(answer));
    });
    Ok(promise)
}
