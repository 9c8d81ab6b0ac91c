//! Values that stay in play after their call, because servers store what they are sent.

use crate::{Value, origin::Index};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::{collections::VecDeque, hash::BuildHasher, sync::Arc};

/// The memory that stored values may take, counting their search structures. Past it, the oldest quarter goes.
pub const STORED_BYTES: usize = 8 << 20;
/// Linux takes no single word longer than 128 KiB. This leaves room for a value that is split in two.
const LONGEST: usize = 256 << 10;
const OVERHEAD: usize = 384;

#[derive(Default)]
pub(super) struct Stored {
    values: VecDeque<Arc<Value>>,
    hashes: FxHashSet<u64>,
    bytes: usize,
    index: Index,
    indexed: usize,
}

fn hash(value: &Value) -> u64 {
    FxBuildHasher.hash_one(value.text.trim())
}

fn size(value: &Value) -> usize {
    value.text.len() * 2 + value.parameter.len() + OVERHEAD
}

impl Stored {
    /// Gives the number of values evicted.
    pub fn keep(&mut self, value: Arc<Value>) -> usize {
        if value.text.len() > LONGEST || value.was_open() || !value.could_be_syntax() {
            return 0;
        }
        // The hash is not secure, so a match is confirmed: a forged collision must not keep a value out.
        if !self.hashes.insert(hash(&value))
            && self.values.iter().rev().any(|kept| kept.text.trim() == value.text.trim())
        {
            return 0;
        }
        self.bytes += size(&value);
        self.values.push_back(value);
        let before = self.values.len();
        if self.bytes > STORED_BYTES {
            while let Some(oldest) = self.values.pop_front_if(|_| self.bytes > STORED_BYTES / 4 * 3) {
                self.bytes -= size(&oldest);
                self.hashes.remove(&hash(&oldest));
            }
            (self.index, self.indexed) = (Index::default(), 0);
        }
        before - self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn index(&mut self) -> &Index {
        for value in self.values.iter().skip(self.indexed) {
            self.index.insert(value, value.text.len() < 256 && value.text.contains("--"));
        }
        self.indexed = self.values.len();
        &self.index
    }
}
