//! Spares each start the loading of libm.so, which took a fifteenth of a hook's time.

#![allow(unsafe_code)]

/// The one function of it that the program calls, in SQLite's ranking of a search.
// SAFETY: this has the signature and the meaning of C's `log`.
#[unsafe(no_mangle)]
extern "C" fn log(number: f64) -> f64 {
    libm::log(number)
}
