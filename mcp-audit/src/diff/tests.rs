//! Comparisons, by value.
