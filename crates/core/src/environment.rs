//! What environment variables can do.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Harmless,
    /// Its value names code or configuration that gets loaded.
    Loads,
    /// Its value is a list of folders that code is loaded from.
    Searches,
    /// Its value is a command line.
    Runs,
    Unknown,
}

/// A `*` at either end matches any text there.
const HARMLESS: &str = "LANG LANGUAGE LC_* TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR* COLORTERM CI DEBUG \
    VERBOSE *LOG_LEVEL LOGLEVEL RUST_LOG RUST_BACKTRACE NODE_ENV PYTHONUNBUFFERED PYTHONIOENCODING PYTHONUTF8 \
    PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PORT PWD OLDPWD SHLVL _ GIT_AUTHOR_* GIT_COMMITTER_* GIT_TERMINAL_PROMPT \
    AWS_REGION AWS_DEFAULT_REGION SOURCE_DATE_EPOCH";
const SEARCHES: &str = "PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH DYLD_FALLBACK_* DYLD_FRAMEWORK_PATH PYTHONPATH NODE_PATH \
    PERL5LIB PERLLIB RUBYLIB GEM_PATH CLASSPATH LUA_PATH LUA_CPATH PSMODULEPATH GIT_EXEC_PATH GCONV_PATH LIBPATH";
const RUNS: &str = "GIT_SSH_COMMAND GIT_SSH GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND *PAGER *EDITOR VISUAL *ASKPASS BROWSER \
    PROMPT_COMMAND LESSOPEN LESSCLOSE RSYNC_RSH RSYNC_CONNECT_PROG KUBECTL_EXTERNAL_DIFF CC CXX RUSTC RUSTC_WRAPPER \
    SHELL COMSPEC";
const LOADS: &str = "LD_* DYLD_* GLIBC_TUNABLES PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONBREAKPOINT PYTHONWARNINGS \
    PYTHONINSPECT PYTHONEXECUTABLE PYTHONPLATLIBDIR PYTHONPYCACHEPREFIX PYTHON_PRESITE NODE_OPTIONS \
    NODE_REPL_EXTERNAL_MODULE NODE_COMPILE_CACHE BUN_OPTIONS NPM_CONFIG_SCRIPT_SHELL NPM_CONFIG_NODE_OPTIONS \
    NPM_CONFIG_USERCONFIG NPM_CONFIG_GLOBALCONFIG BASH_ENV ENV BASH_FUNC_* SHELLOPTS BASHOPTS PS4 IFS ZDOTDIR PERL5OPT \
    PERL5DB RUBYOPT JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS LUA_INIT* PHPRC PHP_INI_SCAN_DIR \
    DOTNET_STARTUP_HOOKS CORECLR_PROFILER* OPENSSL_CONF OPENSSL_MODULES OPENSSL_ENGINES GIT_CONFIG GIT_CONFIG_GLOBAL \
    GIT_CONFIG_SYSTEM GIT_CONFIG_PARAMETERS GIT_CONFIG_KEY_* GIT_TEMPLATE_DIR TAR_OPTIONS RIPGREP_CONFIG_PATH GOFLAGS \
    PYTEST_PLUGINS PYTEST_ADDOPTS";

/// Whether `name` is in a list of patterns separated by white space.
pub fn listed(patterns: &str, name: &str) -> bool {
    patterns.split_whitespace().any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == pattern,
    })
}

/// Case is ignored, as Windows and npm ignore it.
pub fn effect(name: &str) -> Effect {
    let name = name.to_ascii_uppercase();
    [(HARMLESS, Effect::Harmless), (SEARCHES, Effect::Searches), (RUNS, Effect::Runs), (LOADS, Effect::Loads)]
        .into_iter()
        .find(|(patterns, _)| listed(patterns, &name))
        .map_or(Effect::Unknown, |(_, effect)| effect)
}
