//! Lists, and the command as it will be: splitting, joining, and items that were added on different branches.

use super::{Entry, Flow, Piece, Value};

const MOST_COMMANDS: usize = 48;

/// Whether two items can be in the list at once.
fn compatible(a: &Entry, b: &Entry) -> bool {
    !a.branches.iter().any(|(number, side)| b.branches.contains(&(*number, !side)))
}

impl Value {
    pub fn item(&self, index: i64) -> Value {
        let entries = self.entries();
        let index =
            if index < 0 { entries.len().saturating_sub(index.unsigned_abs() as usize) } else { index as usize };
        entries
            .iter()
            .take(index)
            .find(|entry| entry.repeats)
            .or(entries.get(index))
            .map(|entry| entry.value.clone())
            .unwrap_or_default()
    }

    /// All but the first `skip` items.
    pub fn slice(&self, skip: usize) -> Value {
        let entries = self.entries();
        let skip = entries.iter().take(skip).take_while(|entry| !entry.repeats).count();
        Value::list(entries.into_iter().skip(skip))
    }

    pub fn join(&self, separator: &Value) -> Value {
        let join = |list: &Value| {
            let entries = list.entries();
            Value::concat(entries.iter().flat_map(|entry| [separator, &entry.value]).skip(1))
        };
        self.map(join)
    }
}

impl Flow<'_> {
    pub fn entry(&self, value: Value) -> Entry {
        Entry { value, repeats: false, branches: self.branches.clone() }
    }

    pub fn list_of(&self, values: impl IntoIterator<Item = Value>) -> Value {
        Value::list(values.into_iter().map(|value| self.entry(value)))
    }

    /// Splits text at `separator`, or at white space. A caller's value can hold separators too, and so add items.
    pub fn split(&self, text: &Value, separator: Option<&str>) -> Value {
        text.map(|text| {
            let (mut entries, mut word) = (Vec::new(), Vec::<Piece>::new());
            let finish = |word: &mut Vec<Piece>, entries: &mut Vec<Entry>| {
                entries.extend((!word.is_empty()).then(|| self.entry(Value::Text(std::mem::take(word).into()))));
            };
            for piece in text.pieces() {
                match piece {
                    Piece::Literal(literal) => {
                        let parts: Vec<&str> = separator.map_or_else(
                            || literal.split(char::is_whitespace).collect(),
                            |at| literal.split(at).collect(),
                        );
                        for (index, part) in parts.into_iter().enumerate() {
                            if index > 0 {
                                finish(&mut word, &mut entries);
                            }
                            word.extend((!part.is_empty()).then(|| Piece::Literal(part.into())));
                        }
                    }
                    Piece::Caller(taint)
                        if taint.quoting == super::Quoting::None
                            && taint.admits.part().allows(separator.unwrap_or(" ")) =>
                    {
                        word.push(Piece::Caller(taint.clone()));
                        finish(&mut word, &mut entries);
                        entries.push(Entry { repeats: true, ..self.entry(Value::Caller(taint.part())) });
                    }
                    Piece::Caller(taint) => {
                        word.push(Piece::Caller(super::Taint { quoting: super::Quoting::None, ..taint }))
                    }
                    Piece::Unknown => word.push(Piece::Unknown),
                }
            }
            finish(&mut word, &mut entries);
            Value::list(entries)
        })
    }

    /// The forms of a list of words that need judging: one around each way in which a caller's value is in it.
    pub fn commands(&self, words: &Value) -> Vec<Vec<Vec<Piece>>> {
        let mut commands: Vec<Vec<Vec<Piece>>> = Vec::new();
        for entries in words.alternatives().iter().map(Value::entries) {
            let here = self.entry(Value::Unknown);
            let entries: Vec<&Entry> = entries.iter().filter(|entry| compatible(entry, &here)).collect();
            let choices = entries
                .iter()
                .enumerate()
                .flat_map(|(index, entry)| entry.value.alternatives().iter().map(move |value| (index, value)));
            for (chosen, value) in choices.filter(|(index, value)| *index == 0 || value.is_tainted()) {
                let mut kept = vec![entries[chosen]];
                let mut command = Vec::new();
                for (index, entry) in entries.iter().enumerate() {
                    if index == chosen {
                        command.extend(std::iter::repeat_n(value.pieces(), 1 + usize::from(entry.repeats)));
                    } else if kept.iter().all(|other| compatible(entry, other)) {
                        kept.push(entry);
                        let values = entry.value.alternatives();
                        command
                            .push(values.iter().find(|value| value.literal().is_some()).unwrap_or(&values[0]).pieces());
                    }
                }
                if !commands.contains(&command) && commands.len() < MOST_COMMANDS {
                    commands.push(command);
                }
            }
        }
        commands
    }
}
