//! Finds any of many skeletons in one pass, in a time that does not grow with their number.

use crate::Value;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Skeletons are filed under their first letters, as many as the largest of these that they have.
const HEADS: [usize; 5] = [1, 2, 4, 8, 16];
const BASE: u64 = 0x0100_0000_01b3;
/// Linux takes no more than this for all of a start's words, so a longer value cannot be in one.
const LONGEST: usize = 6 << 20;
/// Bytes to align for one start. Only values made of one repeated run, which match at every shift, come near it.
const BUDGET: usize = 64 << 20;

#[derive(Debug, Default)]
pub(crate) struct Index {
    /// For the hash of a head: the lengths of the skeletons that have it, each with `BASE` to that power.
    lengths: FxHashMap<u64, Vec<(usize, u64)>>,
    values: FxHashMap<(usize, u64), Vec<Arc<Value>>>,
    heads: [bool; HEADS.len()],
    irregular: Vec<Arc<Value>>,
}

fn extend(hash: u64, letter: &u8) -> u64 {
    hash.wrapping_mul(BASE).wrapping_add(u64::from(*letter))
}

impl Index {
    /// Whether a value might stand in a start in a way that its skeleton does not show.
    pub fn is_irregular(value: &Value) -> bool {
        let text = value.text.trim();
        let separators = [' ', '\t', '\n', ',', ';', '|', '/', ':'];
        let words = || text.split(separators).filter(|word| !word.is_empty());
        let has_syntax = |word: &str| word.starts_with(['-', '@']) || word.contains(['$', '`', '>', '&']);
        value.skeleton().is_empty()
            || matches!(super::folded(text), std::borrow::Cow::Owned(_))
            || (text.len() <= 4096 && words().nth(1).is_some() && words().any(has_syntax))
    }

    /// With `irregular`, the slower searches are made for this value too, if it needs them.
    pub fn insert(&mut self, value: &Arc<Value>, irregular: bool) {
        let skeleton = value.skeleton();
        if irregular && Self::is_irregular(value) {
            self.irregular.push(value.clone());
        }
        let Some((head, used)) = HEADS.iter().zip(&mut self.heads).rfind(|(head, _)| **head <= skeleton.len()) else {
            return;
        };
        if skeleton.len() > LONGEST {
            return;
        }
        *used = true;
        let lengths = self.lengths.entry(skeleton.iter().take(*head).fold(0, extend)).or_default();
        if !lengths.iter().any(|(length, _)| *length == skeleton.len()) {
            lengths.push((skeleton.len(), BASE.wrapping_pow(skeleton.len() as u32)));
        }
        self.values.entry((skeleton.len(), skeleton.iter().fold(0, extend))).or_default().push(value.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.irregular.is_empty()
    }

    pub fn irregular(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.irregular.iter()
    }

    /// Calls `found` with each value and each place in `letters` where its skeleton starts. If that is too much
    /// work, it stops and gives the value that it stopped at.
    pub fn scan(&self, letters: &[u8], mut found: impl FnMut(&Arc<Value>, usize)) -> Option<Arc<Value>> {
        let mut prefixes = Vec::with_capacity(letters.len() + 1);
        prefixes.push(0);
        prefixes.extend(letters.iter().scan(0, |hash, letter| {
            *hash = extend(*hash, letter);
            Some(*hash)
        }));
        let hash = |at: usize, length: usize, power: u64| {
            Some(prefixes.get(at + length)?.wrapping_sub(prefixes.get(at)?.wrapping_mul(power)))
        };
        let mut budget = BUDGET;
        for (&head, _) in HEADS.iter().zip(self.heads).filter(|(_, used)| *used) {
            let head_power = BASE.wrapping_pow(head as u32);
            for at in 0..letters.len() {
                let Some(lengths) = hash(at, head, head_power).and_then(|head| self.lengths.get(&head)) else {
                    continue;
                };
                for &(length, power) in lengths {
                    let Some(key) = hash(at, length, power).map(|hash| (length, hash)) else { continue };
                    let Some(values) = self.values.get(&key) else { continue };
                    budget = budget.saturating_sub(values.iter().map(|value| value.text.len()).sum());
                    if budget == 0 {
                        return values.first().cloned();
                    }
                    values
                        .iter()
                        .filter(|v| letters.get(at..at + length) == Some(v.skeleton()))
                        .for_each(|v| found(v, at));
                }
            }
        }
        None
    }
}
