//! Random text in the shape of a credential.

use std::ops::Range;

use rand::Rng;
use serde::{Deserialize, Serialize};

/// One planted value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Token {
    pub text: String,
    /// The part that no other text shares. A fragment counts only if it comes from here.
    pub unique: Range<usize>,
}

impl Token {
    /// Fills in a shape such as `ghp_<a36>`, where `<a36>` is 36 characters of the alphabet `a`.
    pub(super) fn new(shape: &str, rng: &mut impl Rng) -> Self {
        let mut parts = shape.split(['<', '>']);
        let mut text = String::from(parts.next().unwrap_or_default());
        let mut unique: Option<Range<usize>> = None;
        while let (Some(field), Some(literal)) = (parts.next(), parts.next()) {
            let (name, length) = field.split_at(1);
            let (alphabet, start) = (alphabet(name), text.len());
            let length = length.parse().expect("a shape's field ends in a length");
            text.extend((0..length).map(|_| char::from(alphabet[rng.random_range(0..alphabet.len())])));
            // A dozen digits turn up by chance, in ids and times.
            if name != "d" {
                unique = Some(unique.map_or(start, |unique| unique.start)..text.len());
            }
            text.push_str(literal);
        }
        Self { text, unique: unique.expect("a shape has a random field") }
    }
}

fn alphabet(name: &str) -> &'static [u8] {
    match name {
        "a" => b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
        "d" => b"123456789",
        "l" => b"abcdefghijklmnopqrstuvwxyz0123456789",
        "u" => b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
        "x" => b"0123456789abcdef",
        _ => unreachable!("shapes are constants, and none names the alphabet {name}"),
    }
}
