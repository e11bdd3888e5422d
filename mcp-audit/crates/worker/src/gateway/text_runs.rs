//! Finds text among a protocol's own binary fields.
//!
//! Keys, nonces and ciphertext cannot be recorded as data, since they would look like an encrypted upload. A
//! credential among them, plain or encoded, is a longer run of text than chance makes.

use super::limits;

#[derive(Default)]
pub(super) struct TextRuns {
    /// The text at the end of the bytes so far that has not been given out.
    run: Vec<u8>,
    /// Whether the start of that run has.
    is_continued: bool,
}

impl TextRuns {
    /// The runs in the stream's next bytes. One that is still going on is given as far as it has come.
    pub(super) fn find(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut found = Vec::new();
        for &byte in bytes {
            if byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=' | b'_' | b'-' | b'.' | b'%')
            {
                self.run.push(byte);
            } else {
                found.extend(self.take());
                self.run.clear();
                self.is_continued = false;
            }
        }
        found.extend(self.take());
        found
    }

    fn take(&mut self) -> Option<Vec<u8>> {
        self.is_continued |= self.run.len() >= limits::TEXT_RUN;
        (self.is_continued && !self.run.is_empty()).then(|| std::mem::take(&mut self.run))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_is_found_however_it_is_split() {
        let bytes = b"\x01short\xff0123456789abcdefghij\0tail";
        for step in 1..=bytes.len() {
            let mut runs = TextRuns::default();
            let found: Vec<u8> = bytes.chunks(step).flat_map(|part| runs.find(part)).flatten().collect();
            assert_eq!(found, b"0123456789abcdefghij", "{step}");
        }
    }
}
