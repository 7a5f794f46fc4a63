//! The few functions of libm.so that the program calls, which spares each start the loading of it: a fifteenth of
//! a hook's time. SQLite ranks a search with `log`, and the search model needs the others.

#![allow(unsafe_code)]

/// Defines each of C's functions as the libm crate's of the same name.
macro_rules! from_libm {
    ($($name:ident: $float:ty),*) => {$(
        // SAFETY: this has the signature and the meaning of C's function of that name.
        #[unsafe(no_mangle)]
        extern "C" fn $name(number: $float) -> $float {
            libm::$name(number)
        }
    )*};
}

from_libm!(log: f64, exp: f64, expf: f32, tanh: f64, tanhf: f32);
