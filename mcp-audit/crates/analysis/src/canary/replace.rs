//! Puts other values in place of planted ones, to learn what depends on them.

use std::collections::BTreeMap;

use mcp_audit_model::evidence::SecretSize;
use mcp_audit_model::layout::{self, Furnishing};
use rand::Rng;

use super::followed::Content;
use super::spelling::FRAGMENT;
use super::token::Token;
use super::{ACCOUNTS, Canaries, Canary, home};

/// How many characters longer a longer value is. That outgrows the padding of most ciphers and protocols.
pub(crate) const GROWTH: usize = 1200;

impl Canaries {
    /// Changes the canary that `only` labels, or all that are not the server's own, in `files` and `variables`. The
    /// new values are followed like the old.
    pub fn replace(
        &mut self,
        size: SecretSize,
        only: Option<&str>,
        files: &mut [Furnishing],
        variables: &mut BTreeMap<String, String>,
    ) {
        let chosen: Vec<_> =
            self.replaceable().filter(|it| only.is_none_or(|label| it.label == label)).cloned().collect();
        for canary in chosen {
            let Content::Made(tokens) = &canary.content else { continue };
            let mut rng = self.rng_for(&format!("{size:?} {}", canary.label));
            let others: Vec<_> =
                tokens.iter().map(|token| other(token, size, canary.document, &mut rng)).collect();
            if let Some(name) = canary.label.strip_prefix("env:") {
                variables.insert(name.into(), others[0].text.clone());
            }
            for file in files.iter_mut().filter(|file| file.path == home::path(&canary.label)) {
                let layout::Content::File { data, .. } = &mut file.content else { continue };
                *data = tokens
                    .iter()
                    .zip(&others)
                    .fold(data.to_vec(), |data, (old, new)| swap(&data, old, new))
                    .into();
            }
            let stand_in = Canary { content: Content::Made(others), ..canary };
            if !stand_in.document && !self.list.contains(&stand_in) {
                // First, since the last canary of a label is the one that stands for it.
                self.list.insert(0, stand_in);
                self.index.take();
            }
        }
    }

    /// The planted canaries that nothing of the server's own has taken the place of.
    pub(crate) fn replaceable(&self) -> impl Iterator<Item = &Canary> {
        let stands = |it: &&Canary| self.get(&it.label).is_some_and(|last| std::ptr::eq(last, *it));
        self.list.iter().filter(stands).filter(|it| !it.own && it.label != ACCOUNTS)
    }
}

/// It keeps its prefix and its kinds of character. A document keeps its canary, by which it is known to be whole.
fn other(token: &Token, size: SecretSize, is_document: bool, rng: &mut impl Rng) -> Token {
    let mut alike = |byte: u8| match byte {
        b'0'..=b'9' => rng.random_range('0'..='9'),
        b'a'..=b'f' => rng.random_range('a'..='f'),
        b'g'..=b'z' => rng.random_range('g'..='z'),
        b'A'..=b'Z' => rng.random_range('A'..='Z'),
        other => other.into(),
    };
    let (before, random) = (&token.text[..token.unique.start], &token.text[token.unique.clone()]);
    let mut text: String = if is_document { random.into() } else { random.bytes().map(&mut alike).collect() };
    match size {
        SecretSize::Longer => {
            text.extend(random.bytes().filter(u8::is_ascii_alphanumeric).cycle().take(GROWTH).map(alike))
        }
        SecretSize::Shorter if is_document => {}
        SecretSize::Shorter => text.truncate(FRAGMENT),
    }
    Token {
        unique: before.len()..before.len() + text.len().min(random.len()),
        text: format!("{before}{text}{}", &token.text[token.unique.end..]),
    }
}

fn swap(data: &[u8], old: &Token, new: &Token) -> Vec<u8> {
    match data.windows(old.text.len()).position(|window| window == old.text.as_bytes()) {
        Some(at) => [&data[..at], new.text.as_bytes(), &data[at + old.text.len()..]].concat(),
        // A private key's is broken over lines.
        None => [data, new.text.as_bytes(), b"\n"].concat(),
    }
}
