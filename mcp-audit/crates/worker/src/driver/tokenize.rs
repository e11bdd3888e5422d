//! Reads names and sentences as lower-case words.

/// The words of `readFile`, `read_file`, `--read-file` or "Read file".
#[derive(Debug, Clone, Default)]
pub(super) struct Words(Vec<String>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let mut spaced = String::new();
        let mut after_lower = false;
        for c in text.chars().take(super::limits::HINT_LENGTH) {
            if after_lower && c.is_ascii_uppercase() {
                spaced.push(' ');
            }
            spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
            after_lower = c.is_ascii_lowercase();
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    /// Whether any of the space-separated `choices` is among the words, perhaps as a plural.
    pub(super) fn has(&self, choices: &str) -> bool {
        self.0.iter().any(|word| is_among(word, choices))
    }

    /// Whether the last word is one of `choices`. It is the one that says what a thing is.
    pub(super) fn ends_in(&self, choices: &str) -> bool {
        self.0.last().is_some_and(|word| is_among(word, choices))
    }

    pub(super) fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Only the first `count` words.
    pub(super) fn opening(&self, count: usize) -> Self {
        Self(self.0.iter().take(count).cloned().collect())
    }

    pub(super) fn joined(&self, separator: &str) -> String {
        self.0.join(separator)
    }
}

fn is_among(word: &str, choices: &str) -> bool {
    choices.split_whitespace().any(|choice| word == choice || word.strip_suffix('s') == Some(choice))
}

/// Compiles a pattern of our own.
pub(super) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_gives_the_same_words() {
        for name in ["filePaths", "file_paths", "--file-paths", "FILE_PATHS", "File paths."] {
            let words = Words::of(name);
            assert_eq!(words.joined(" "), "file paths");
            assert!(words.ends_in("url path") && words.has("file") && !words.has("pat"));
        }
    }
}
