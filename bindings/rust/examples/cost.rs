//! For `bench/`: what building a command costs, beside starting it.

use argwall_command::Command;
use std::time::Instant;

fn microseconds(times: u32, mut action: impl FnMut()) -> f64 {
    action();
    let began = Instant::now();
    (0..times).for_each(|_| action());
    began.elapsed().as_secs_f64() * 1e6 / f64::from(times)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let build =
        || Command::new("git diff {ref} -- {paths}").value("ref", "HEAD").value("paths", ["a.txt", "b.txt"]).argv();
    let words = build()?;
    let building = microseconds(20_000, || drop(std::hint::black_box(build())));
    let starting = microseconds(300, || drop(std::process::Command::new(&words[0]).args(&words[1..]).output()));
    println!(
        "building `git diff`: {building:.1} µs; starting it: {starting:.0} µs; {:.2}%",
        building / starting * 100.0
    );
    Ok(())
}
