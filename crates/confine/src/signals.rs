//! The signals that argwall passes on to its server.

use crate::Exit;

pub const TERMINATE: i32 = 15;

#[cfg(unix)]
pub(crate) fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: the set is initialised by `sigemptyset` before any other use.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Calls `handle` on a thread of its own for each signal that would end this process. Call it before any other thread
/// starts.
pub fn divert(mut handle: impl FnMut(i32) + Send + 'static) {
    #[cfg(unix)]
    {
        let set = set_of(&[libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2]);
        // A write past the file size limit must fail with an error that can be reported.
        let too_large = set_of(&[libc::SIGXFSZ]);
        for set in [&set, &too_large] {
            // SAFETY: `set` is a valid signal set.
            unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, set, std::ptr::null_mut()) };
        }
        std::thread::spawn(move || {
            let mut signal = 0;
            // SAFETY: both pointers are to live values.
            while unsafe { libc::sigwait(&set, &mut signal) } == 0 {
                handle(signal);
            }
        });
    }
    #[cfg(not(unix))]
    let _ = &mut handle;
}

/// Whether a program usually ends on this signal, rather than reloading or reporting.
pub fn is_ending(signal: i32) -> bool {
    matches!(signal, 2 | 3 | TERMINATE)
}

/// Ends this process as another one ended.
pub fn exit_as(exit: Exit) -> ! {
    match exit {
        Exit::Code(code) => std::process::exit(code),
        Exit::Signal(signal) => {
            #[cfg(unix)]
            // SAFETY: plain calls with valid pointers. The core limit is cleared since the crash was not this process's.
            unsafe {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                libc::signal(signal, libc::SIG_DFL);
                libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of(&[signal]), std::ptr::null_mut());
                libc::raise(signal);
            }
            std::process::exit(128 + signal)
        }
    }
}
