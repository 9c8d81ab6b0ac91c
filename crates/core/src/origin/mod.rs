//! Step one, origin: which bytes of a start came from a caller. All the guessing is here, and none of it looks at a
//! parameter's name.
//!
//! Servers trim, change case, split, join, strip characters, and quote well or badly. All of that leaves a value's
//! letters and digits in order, so those, its *skeleton*, are what is searched for. The punctuation between and
//! around them is then aligned with the value's own. [`own`] then weighs the evidence that a match is the server's
//! own text after all.

mod align;
mod index;
pub(crate) mod own;
mod pieces;
mod search;
mod stored;
pub(crate) mod stretches;
mod unquoted;

pub use own::ServerText;
pub use stored::STORED_BYTES;

pub(crate) use index::Index;
pub(crate) use search::{Clues, Haystack, TooRepetitive, in_order};
pub(crate) use stored::Stored;
pub(crate) use unquoted::realign;
