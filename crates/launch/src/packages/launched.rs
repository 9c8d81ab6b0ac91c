//! The packages that a launch command fetches.

use super::Package;
use crate::rules::option_values;
use argwall_core::{
    Grammars, Start,
    reading::{Command, Reading},
};

fn of_runner(command: &Command) -> Vec<Package> {
    let name = argwall_core::grammar::program_name(&command.program).to_ascii_lowercase();
    let label = command.label.replacen(&command.program, &name, 1);
    let is_npm =
        ["npx", "pnpx", "bunx", "pnpm dlx", "yarn dlx", "npm exec", "npm x", "bun x"].contains(&label.as_str());
    let runs_package = is_npm || ["uvx", "uv tool run", "pipx run"].contains(&label.as_str());
    let mut specs = option_values(command, if is_npm { &["--package"] } else { &["--from", "--spec"] });
    if specs.is_empty() && runs_package {
        specs.extend(command.operands().next().map(|(text, _)| text.lossy().into_owned()));
    }
    if is_npm {
        return specs.iter().map(|spec| Package::npm_spec(spec, 0)).collect();
    }
    specs.extend(option_values(command, &["--with"]));
    specs.iter().filter(|_| runs_package || label == "uv run").filter_map(|spec| Package::python(spec, 0)).collect()
}

pub fn packages(words: &[String], grammars: &Grammars) -> Vec<Package> {
    // cmd.exe's script is not split into commands, but a runner behind it is the usual form on Windows.
    let skip = words.iter().take(4).position(|word| word.eq_ignore_ascii_case("/c")).map_or(0, |index| index + 1);
    let words: Vec<&str> = words[skip..]
        .iter()
        .flat_map(|word| if skip > 0 { word.split(' ').collect() } else { vec![word.as_str()] })
        .collect();
    Reading::of(&Start::of_words(words), grammars).commands.iter().flat_map(of_runner).collect()
}
