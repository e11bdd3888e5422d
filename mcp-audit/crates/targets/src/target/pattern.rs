//! Declares the fixed regular expressions that inputs are read with.

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($visibility:vis $name:ident, $pattern:expr) => {
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the pattern is fixed"));
    };
}
pub(super) use pattern;
