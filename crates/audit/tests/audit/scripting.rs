//! The Python and JavaScript front ends.

use crate::fixtures;

#[test]
fn python() {
    fixtures::check("python");
}
