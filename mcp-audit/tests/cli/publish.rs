//! `report`, `verify` and `show --feed`.
