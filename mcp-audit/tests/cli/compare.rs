//! `diff`, `policy` and `schema`.
