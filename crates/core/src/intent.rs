//! Step three, intent: whether the author or the operator meant a breach.
//!
//! This step knows the policy's declarations and one table of names. It never looks at a value's text. Each parameter
//! that carried some bytes is asked about by itself, so a second one with a fitting name excuses nothing.

use crate::{
    Rule,
    breach::{Act, Breach},
    grammar::{Choice, Effect, Language},
    reading::{Reading, SlotKind},
    value::{Declared, Listing, Value, without_indexes},
};
use argwall_text::names::name_words;

/// What a parameter is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A whole command line, shell script or program.
    Command,
    /// A whole SQL statement.
    Statement,
    /// A list of a program's arguments.
    Arguments,
    Subcommand,
    /// The variables of a command.
    Variables,
    /// All of a script file, or of what is typed into a program.
    Document,
    /// One whole clause of an SQL statement.
    Clause,
    /// The columns of a table that is made or changed, or a part of them.
    Definition,
    /// The file of a key that the tool signs in with.
    Identity,
    /// A whole URL, or a link from the page that is its base.
    Address,
}

/// One row of the table. A name fits if it is one of `nouns`, with only `qualifiers` before and after it.
pub struct Row {
    pub purpose: Purpose,
    pub nouns: &'static str,
    pub qualifiers: &'static str,
}

/// As the qualifiers: any word at all.
const ANY: &str = "*";

pub const TABLE: [Row; 5] = [
    Row {
        purpose: Purpose::Command,
        nouns: "command commands cmd cmds cmdline commandline script applescript code snippet cell function",
        qualifiers: "shell bash sh zsh powershell ps python py javascript js typescript ts node apple source terminal \
            cli system os unix linux exec execute run test build compile lint check format install setup start dev \
            server deploy pre post remote full raw custom input line string str text body content block user to",
    },
    Row {
        purpose: Purpose::Statement,
        nouns: "sql ddl q query queries statement statements migration",
        qualifiers: "select read write up down raw string str text script command code",
    },
    Row {
        purpose: Purpose::Arguments,
        nouns: "args argv arguments flags options opts params parameters",
        qualifiers: "extra additional more other custom cli command cmd line program script tool run test build list",
    },
    Row { purpose: Purpose::Subcommand, nouns: "action subcommand operation verb", qualifiers: "name" },
    Row { purpose: Purpose::Variables, nouns: "env envs environment environ", qualifiers: "extra vars variables" },
];

/// The rows that count only at a sink other than a process start.
const BEYOND_STARTS: [Row; 5] = [
    Row {
        purpose: Purpose::Document,
        nouns: "content contents text input stdin keys data source",
        qualifiers: "file new raw",
    },
    Row {
        purpose: Purpose::Clause,
        nouns: "where having condition conditions predicate criteria filter filters operator order sort direction group \
            columns fields select aggregate set join joins",
        qualifiers: "by clause sql expr expression",
    },
    Row {
        purpose: Purpose::Definition,
        nouns: "column columns fields type definition definitions constraint constraints schema",
        qualifiers: "data sql table new",
    },
    Row {
        purpose: Purpose::Identity,
        nouns: "identity kubeconfig keyfile keypath private ssh credentials",
        qualifiers: "key file path",
    },
    Row { purpose: Purpose::Address, nouns: "url urls uri uris link links href src source", qualifiers: ANY },
];

/// Whether a value's parameter has one of the purposes that count only beyond process starts.
pub fn is_for(value: &Value, purpose: Purpose) -> bool {
    let path = without_indexes(&value.parameter);
    let name = name_words(path.rsplit('.').next().unwrap_or_default());
    // The keys below a definition are the names of the caller's columns.
    let is_below = |row: &Row| purpose == Purpose::Definition && row.fits(&name_words(value.argument()), "");
    let mut rows = BEYOND_STARTS.iter().filter(|row| row.purpose == purpose);
    value.listing != Listing::Unlisted && rows.any(|row| row.fits(&name, "") || is_below(row))
}

fn has(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}

impl Row {
    /// `program` may qualify any name, as in `pytest_args` or `git_command`.
    fn fits(&self, words: &[String], program: &str) -> bool {
        let is_noun = |word: &String| has(self.nouns, word);
        let is_known = |word: &String| is_noun(word) || has(self.qualifiers, word) || word == program;
        let is_one_noun = is_noun(&words.concat());
        let is_qualified = self.qualifiers == ANY || words.iter().all(is_known);
        is_one_noun || (words.iter().any(is_noun) && is_qualified)
    }
}

/// What the table takes a parameter of this name to be for, in a start of `program`. Of a path such as
/// `steps[0].command`, only the last name counts.
pub fn purpose_of(parameter: &str, program: &str) -> Option<Purpose> {
    let path = without_indexes(parameter);
    let words = name_words(path.rsplit('.').next().unwrap_or_default());
    TABLE.iter().find(|row| row.fits(&words, program)).map(|row| row.purpose)
}

pub fn names_a_command(parameter: &str) -> bool {
    purpose_of(parameter, "") == Some(Purpose::Command)
}

pub fn names_arguments(parameter: &str) -> bool {
    purpose_of(parameter, "") == Some(Purpose::Arguments)
}

/// What the policy says that a value is for, or else the table. A parameter that the tool does not have says nothing
/// about the tool, whatever its name.
pub fn purpose(value: &Value, program: &str) -> Option<Purpose> {
    match value.declared {
        Some(Declared::Command) => Some(Purpose::Command),
        Some(Declared::Options) => Some(Purpose::Arguments),
        None if value.listing == Listing::Unlisted => None,
        None => purpose_of(&value.parameter, program),
    }
}

/// The slots that a value is meant to fill, of those that it does fill.
pub(crate) fn meant_slots(value: &Value, filled: Vec<usize>, reading: &Reading) -> Vec<usize> {
    let is_meant = |index: &usize| {
        let Some(slot) = reading.slots.get(*index) else { return false };
        let program = reading.commands.get(slot.command).map_or("", |command| &command.program);
        match (purpose(value, program), slot.kind) {
            // These have no other use than data, so only what they do decides, unless the policy says otherwise.
            (Some(Purpose::Command), SlotKind::Code(language)) if language.is_judged_by_effect() => {
                value.declared.is_some()
            }
            (Some(Purpose::Command), _) => true,
            (Some(Purpose::Statement), SlotKind::Code(Language::Sql)) => true,
            (None, _) if slot.is_input || (reading.is_document && slot.outer.is_none()) => {
                is_for(value, Purpose::Document)
            }
            _ => false,
        }
    };
    filled.into_iter().filter(is_meant).collect()
}

/// What the author or the operator meant one value to be, in one start.
pub(crate) struct Intent<'a> {
    pub value: &'a Value,
    pub reading: &'a Reading,
    /// The slots that it is meant to fill, and does.
    pub slots: Vec<usize>,
    /// The slots that other values of its call fill before it, so that it may hold that command's arguments.
    pub continued: Vec<usize>,
    /// It supplies the subcommand of the server's own program.
    pub fills_subcommand: bool,
    /// Another value of its call is the whole command that starts here, which could set any variable itself.
    pub accompanies_command: bool,
}

impl Intent<'_> {
    pub fn permits(&self, breach: &Breach) -> bool {
        let lies_in = |slots: &[usize]| self.reading.enclosing(breach.slot).any(|slot| slots.contains(&slot));
        if breach.act.is_undecided() {
            return false;
        }
        if lies_in(&self.slots) {
            return true;
        }
        let is_in_variables = self.value.listing != Listing::Unlisted
            && purpose_of(self.value.argument(), "") == Some(Purpose::Variables);
        if is_in_variables && self.accompanies_command && breach.rule == Rule::Environment {
            return true;
        }
        let program = self.reading.commands.get(breach.command).map_or("", |command| &command.program);
        match purpose(self.value, program) {
            Some(Purpose::Command | Purpose::Arguments) if lies_in(&self.continued) => true,
            Some(_) if self.value.declared.is_some() => self.is_declared_for(breach),
            Some(Purpose::Command) if self.fills_subcommand => {
                matches!(breach.act, Act::Subcommand(_)) || is_ordinary_argument(breach)
            }
            Some(Purpose::Arguments) => is_ordinary_argument(breach),
            Some(Purpose::Subcommand) => breach.act == Act::Subcommand(Choice::Ordinary),
            Some(_) | None => false,
        }
    }

    /// Whether the value is a command by design, or adds to one with these breaches.
    pub fn is_open(&self, breaches: &[Breach]) -> bool {
        let is_continued =
            |breach: &Breach| self.reading.enclosing(breach.slot).any(|slot| self.continued.contains(&slot));
        let is_tail = self.fills_subcommand && purpose(self.value, "") == Some(Purpose::Command);
        !self.slots.is_empty() || self.value.declared.is_some() || is_tail || breaches.iter().any(is_continued)
    }

    /// The policy's own list of programs and options then judges these.
    fn is_declared_for(&self, breach: &Breach) -> bool {
        let kinds = self.slots.iter().filter_map(|&slot| self.reading.slots.get(slot)).map(|slot| slot.kind);
        let follows_a_wrapper = kinds.into_iter().any(|kind| kind == SlotKind::CommandLine);
        follows_a_wrapper || matches!(breach.act, Act::Option { .. } | Act::Subcommand(_))
    }
}

/// Whether a breach is an everyday option in a list of arguments, such as a report's file, and so no sign of an attack.
pub(crate) fn is_everyday(value: &Value, program: &str, breach: &Breach) -> bool {
    let is_for_options = matches!(purpose(value, program), Some(Purpose::Arguments | Purpose::Command));
    let Act::Option { effect: Some(effect), .. } = breach.act else { return false };
    is_for_options && matches!(effect, Effect::Reads | Effect::Configures | Effect::Writes)
}

/// What a list of arguments is there for.
fn is_ordinary_argument(breach: &Breach) -> bool {
    match breach.act {
        Act::Option { grave, .. } => !grave,
        Act::Subcommand(choice) => choice == Choice::Ordinary,
        Act::Active => breach.rule == Rule::Option && !breach.confirmed,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_as_a_whole() {
        for name in ["command", "shellCommand", "system_command", "python_code", "steps[1].cmd", "command_to_run"] {
            assert_eq!(purpose_of(name, ""), Some(Purpose::Command), "{name}");
        }
        for name in ["zip_code", "exitCode", "command.name", "shell", "search_query"] {
            assert_eq!(purpose_of(name, ""), None, "{name}");
        }
    }

    #[test]
    fn a_programs_name_qualifies_only_its_own_arguments() {
        assert_eq!(purpose_of("pytest_args", "pytest"), Some(Purpose::Arguments));
        assert_eq!(purpose_of("pytest_args", "git"), None);
        assert_eq!(purpose_of("command_args", ""), Some(Purpose::Arguments));
    }
}
