//! The features of many audits, each stored once. A feed publishes it, so that a query reads no manifest.

use std::collections::BTreeMap;
use std::sync::Mutex;

use mcp_audit_model::manifest::Manifest;
use mcp_audit_model::sync::lock;
use serde::{Deserialize, Serialize};

use super::profile::{self, Audit, Feature};

pub(crate) const FILE: &str = "query.json";
const SCHEMA: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    schema: u32,
    pub(crate) features: Vec<Feature>,
    pub(crate) rows: Vec<Row>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub audit: Audit,
    /// Places in the table's `features`, in order.
    pub has: Vec<usize>,
}

/// Numbers the features of manifests that are read on several threads.
#[derive(Default)]
pub(crate) struct Builder(Mutex<BTreeMap<Feature, usize>>);

impl Builder {
    pub(crate) fn row(&self, manifest: &Manifest) -> Row {
        let (audit, features) = (Audit::of(manifest), profile::features(manifest));
        let mut numbers = lock(&self.0);
        let has = features.into_iter().map(|feature| {
            let next = numbers.len();
            *numbers.entry(feature).or_insert(next)
        });
        Row { audit, has: has.collect() }
    }

    /// Numbers them again in their own order, so that the order of reading leaves no trace.
    pub(crate) fn finish(self, mut rows: Vec<Row>) -> Table {
        let numbers = std::mem::take(&mut *lock(&self.0));
        let mut places = vec![0; numbers.len()];
        numbers.values().enumerate().for_each(|(place, number)| places[*number] = place);
        rows.iter_mut().flat_map(|row| &mut row.has).for_each(|number| *number = places[*number]);
        Table { schema: SCHEMA, features: numbers.into_keys().collect(), rows }
    }
}

impl Table {
    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a table has only string keys") + "\n"
    }

    /// A fault is the end of a sentence about the file.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let table: Self = serde_json::from_slice(bytes)
            .map_err(|cause| format!("cannot be read ({cause}); if a newer mcp-audit wrote it, upgrade"))?;
        if table.schema != SCHEMA {
            return Err(format!(
                "has schema {}, and this mcp-audit reads {SCHEMA}; upgrade mcp-audit",
                table.schema
            ));
        }
        match table.rows.iter().flat_map(|row| &row.has).all(|place| *place < table.features.len()) {
            true => Ok(table),
            false => Err("names a feature that it lacks".into()),
        }
    }
}
