//! What each tool has put in its commands itself. Text that stood in the same place before any caller sent it is the
//! server's own.

use crate::{
    Start,
    origin::{Haystack, Occurrence},
    verdict::Outcome,
};
use rustc_hash::FxHashMap;
use std::{collections::VecDeque, sync::Arc};

const MOST_PROGRAMS: usize = 512;
const MOST_SHAPES: usize = 16;
const LONGEST_SHAPE: usize = 8 << 10;
const MOST_BYTES: usize = 2 << 20;
/// Stands where a caller's value was.
const HOLE: u8 = 1;
/// How many bytes beside a text must agree for it to be in the same place.
const CONTEXT: usize = 4;

#[derive(Default)]
pub(super) struct History {
    shapes: FxHashMap<(Arc<str>, String), VecDeque<Vec<u8>>>,
    bytes: usize,
}

fn agrees<'a>(now: impl Iterator<Item = &'a u8>, then: impl Iterator<Item = &'a u8>) -> bool {
    let mut now = now;
    then.take(CONTEXT).take_while(|&&byte| byte != HOLE).all(|byte| now.next() == Some(byte))
}

impl History {
    pub fn knows(&self, tool: &Arc<str>, program: &str) -> bool {
        self.shapes.contains_key(&(tool.clone(), program.to_owned()))
    }

    pub fn record(&mut self, tool: Arc<str>, program: &str, start: &Start, occurrences: &[(Occurrence, Outcome)]) {
        let (mut shape, mut at) = (Vec::new(), 0);
        for (occurrence, _) in occurrences.iter().filter(|(_, outcome)| !matches!(outcome, Outcome::Coincidence)) {
            let span = occurrence.span();
            if span.start >= at {
                shape.extend(start.slice(at..span.start));
                shape.push(HOLE);
            }
            at = at.max(span.end);
        }
        shape.extend(start.slice(at..start.bytes().len()));
        shape.truncate(LONGEST_SHAPE);
        if self.shapes.len() > MOST_PROGRAMS || self.bytes > MOST_BYTES {
            *self = Self::default();
        }
        let shapes = self.shapes.entry((tool, program.to_owned())).or_default();
        if !shapes.contains(&shape) {
            self.bytes += shape.len();
            shapes.push_back(shape);
            if shapes.len() > MOST_SHAPES {
                self.bytes -= shapes.pop_front().map_or(0, |oldest| oldest.len());
            }
        }
    }

    /// Whether `tool` has written this text itself, in the same place, and no fewer times than `count`.
    pub fn is_own(&self, tool: &Arc<str>, start: &Start, occurrence: &Occurrence, count: usize) -> bool {
        let span = occurrence.span();
        let (before, after) = (start.slice(0..span.start), start.slice(span.end..start.bytes().len()));
        let mut shapes = self.shapes.get(&(tool.clone(), start.program())).into_iter().flatten();
        shapes.any(|shape| {
            let own = Haystack::of_bytes(shape, shape.len()).search_one(&occurrence.value);
            let same_place = |then: &Occurrence| {
                let (left, rest) = shape.split_at(then.span().start);
                let (text, right) = rest.split_at(then.span().len());
                text == start.slice(span.clone())
                    && (agrees(before.iter().rev(), left.iter().rev()) || agrees(after.iter(), right.iter()))
            };
            own.len() >= count && own.iter().any(same_place)
        })
    }
}
