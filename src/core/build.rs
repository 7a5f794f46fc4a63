//! Compiles SQLite with Courier's options, from the source that libsqlite3-sys bundles.
//!
//! That crate takes options only from the environment, which `cargo install --git` and a build from a package do not
//! set. This build is linked whole and first, so the linker never takes that crate's.

use std::env;
use std::path::PathBuf;

/// What rusqlite and the mailbox rely on, and then what only tunes it.
const OPTIONS: &[&str] = &[
    "SQLITE_THREADSAFE=1",
    "SQLITE_DEFAULT_FOREIGN_KEYS=1",
    "SQLITE_ENABLE_COLUMN_METADATA",
    "SQLITE_ENABLE_FTS5",
    "SQLITE_USE_URI",
    "HAVE_USLEEP=1",
    "HAVE_ISNAN",
    "_POSIX_THREAD_SAFE_FUNCTIONS",
    "HAVE_FDATASYNC=1",
    "SQLITE_DEFAULT_MEMSTATUS=0",
    "SQLITE_DEFAULT_LOOKASIDE=1200,400",
    "SQLITE_OMIT_SHARED_CACHE",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // It is absent where the system's SQLite is used, as when only checking the code for another system.
    let folder = env::var_os("DEP_SQLITE3_INCLUDE").map(PathBuf::from);
    let Some(source) = folder.map(|it| it.join("sqlite3.c")).filter(|it| it.is_file()) else {
        return;
    };
    let mut build = cc::Build::new();
    if env::var("OPT_LEVEL").is_ok_and(|level| level != "0") {
        build.opt_level(2);
    }
    build.flags(OPTIONS.iter().map(|option| format!("-D{option}")));
    build
        .file(source)
        .warnings(false)
        .link_lib_modifier("+whole-archive")
        .compile("courier_sqlite");
}
