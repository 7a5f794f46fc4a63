//! A hook starts this program at every tool call of every agent, so it is linked to start quickly.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |variable, part| std::env::var(variable).is_ok_and(|value| value.contains(part));
    if has("TARGET", "-linux-gnu") && !has("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        // The unwinder, in place of libgcc_s.so.
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
        // Applying 15,000 relocations took a sixth of a hook's time. The price is a fixed address
        // for this image; the libraries, the heap and the stack are still placed at random.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
