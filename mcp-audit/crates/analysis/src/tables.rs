//! Reads the tables in `rules/`, which are compiled in.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The rows of a table, in order.
pub fn rows<T: DeserializeOwned>(table: &str) -> Vec<T> {
    #[derive(Deserialize)]
    struct Table<T> {
        row: Vec<T>,
    }
    toml::from_str::<Table<T>>(table).expect("the tests read every table").row
}
