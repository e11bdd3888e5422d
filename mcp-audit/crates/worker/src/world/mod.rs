//! What lets a server's tools really work: answers that it can use, services, programs, and helpers in its runtime.

pub(crate) mod answers;
pub(crate) mod databases;
pub(crate) mod functions;
pub(crate) mod programs;

use mcp_audit_model::layout::{Furnishing, LOCAL};

/// The folder of what Node and Python load before a server's own code.
fn preloads() -> String {
    format!("{LOCAL}/site")
}

pub(crate) fn furnishings() -> Vec<Furnishing> {
    let files = [
        ("fields.json", answers::FIELDS),
        ("answers.js", include_str!("preload/answers.js")),
        ("functions.js", include_str!("preload/functions.js")),
        ("answers.py", include_str!("preload/answers.py")),
        ("functions.py", include_str!("preload/functions.py")),
        ("sitecustomize.py", include_str!("preload/sitecustomize.py")),
    ];
    files.map(|(name, text)| Furnishing::file(format!("{}/{name}", preloads()), text, 0o644)).into()
}

/// The variables that have them loaded. In each, `$NAME` stands for the value that it would have had.
pub(crate) fn variables() -> [(&'static str, String); 2] {
    let folder = preloads();
    [
        ("NODE_OPTIONS", format!("-r {folder}/answers.js -r {folder}/functions.js $NODE_OPTIONS")),
        ("PYTHONPATH", format!("{folder}:$PYTHONPATH")),
    ]
}
