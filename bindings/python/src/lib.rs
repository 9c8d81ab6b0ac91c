//! The native part of the Python package.

#[pyo3::pymodule]
mod _native {
    /// Other threads run meanwhile, since a call can wait for a process or a person.
    #[pyo3::pyfunction]
    fn call(python: pyo3::Python<'_>, request: &str) -> String {
        python.detach(|| argwall_command::foreign::call(request))
    }
}
