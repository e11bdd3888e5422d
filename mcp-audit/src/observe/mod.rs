//! Folds evidence into the facts of each phase.
