//! Has the binary laid out so that a process touches little of it, which is most of its start-up time and memory.

use std::{env, fs, process::Command};

/// Packed relocations need glibc 2.36. Only a build for this very machine can know that it has it.
fn can_pack(target: &str) -> Option<bool> {
    let output = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let minor: u32 = output.trim().strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()?;
    Some(minor >= 36 && env::var("HOST").ok()? == target)
}

/// A linker script that puts the functions of `hot-code.txt` side by side. The kernel maps a binary in pieces of
/// 64 KiB, so scattered they would keep most of it resident. A name that is missing or out of date costs only that.
fn layout() -> Result<String, Box<dyn std::error::Error>> {
    let names = fs::read_to_string("hot-code.txt")?;
    let sections: String =
        names.lines().filter(|line| !line.starts_with('#')).map(|name| format!("*(.text.{name})\n")).collect();
    let path = format!("{}/layout.ld", env::var("OUT_DIR")?);
    fs::write(&path, format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"))?;
    Ok(path)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    let target = env::var("TARGET")?;
    // Not every linker knows these options, so one that the user has chosen gets none.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    if !target.ends_with("linux-gnu") || env::var_os("RUSTC_LINKER").is_some() || flags.contains("link") {
        return Ok(());
    }
    if can_pack(&target) == Some(true) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    if env::var("PROFILE")? == "release" {
        println!("cargo::rustc-link-arg-bins=-T{}", layout()?);
    }
    Ok(())
}
