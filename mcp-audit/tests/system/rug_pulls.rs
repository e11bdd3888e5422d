//! `diff`, `history`, `check` and `policy` on audited fixtures.
