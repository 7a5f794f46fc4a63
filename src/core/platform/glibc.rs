//! The one function of libm.so that the program calls, which spares each start the loading of it. SQLite ranks a
//! search with it.

#![allow(unsafe_code)]

// SAFETY: this has the signature and the meaning of C's `log`.
#[unsafe(no_mangle)]
extern "C" fn log(number: f64) -> f64 {
    libm::log(number)
}
