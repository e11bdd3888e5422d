//! Which of a package's own functions ran, as its runtime reports them.
//!
//! Each line of the report is about one file. It lists functions, each by a number: `all` that the file has, those that
//! `ran`, and `notable` ones with their line, their name and the kinds of API that they mention.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::layout::{FUNCTIONS_REPORT, Furnishing};
use mcp_audit_model::manifest::{Api, CodeRun, Function};
use mcp_audit_model::text::shorten;
use serde::Deserialize;
use serde_json::json;

/// The most functions that are named, and the characters of a name or a path.
const NAMED: usize = 1_000;
const NAME_LENGTH: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    file: String,
    all: BTreeSet<u64>,
    ran: BTreeSet<u64>,
    notable: Vec<(u64, u32, String, BTreeSet<Api>)>,
}

/// While this file is there, each process reports.
pub(crate) fn switch() -> String {
    format!("{}/functions.json", super::preloads())
}

/// What has the functions under `folder` reported.
pub(crate) fn furnishings(folder: &str) -> [Furnishing; 2] {
    let settings = json!({ "folder": folder, "report": FUNCTIONS_REPORT });
    [Furnishing::file(switch(), settings.to_string(), 0o644), Furnishing::file(FUNCTIONS_REPORT, "", 0o600)]
}

/// None if no function of the package's own was loaded.
pub(crate) fn read(report: &[u8], folder: &str) -> Option<CodeRun> {
    let mut files = BTreeMap::<String, Line>::new();
    for line in
        report.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok())
    {
        let file = files.entry(line.file).or_default();
        file.all.extend(line.all);
        file.ran.extend(line.ran);
        file.notable.extend(line.notable);
    }
    let (mut run, mut idle) = (CodeRun::default(), BTreeSet::new());
    for (path, file) in files {
        run.functions += file.all.len();
        run.ran += file.ran.intersection(&file.all).count();
        let path =
            shorten(path.strip_prefix(&format!("{folder}/")).unwrap_or(&path), NAME_LENGTH).into_owned();
        let notable = file.notable.into_iter().filter(|(number, ..)| !file.ran.contains(number));
        idle.extend(notable.map(|(_, line, name, mentions)| Function {
            file: path.clone(),
            line,
            name: shorten(&name, NAME_LENGTH).into(),
            mentions,
        }));
    }
    let run = CodeRun { notable: idle.len(), not_run: idle.into_iter().take(NAMED).collect(), ..run };
    (run.functions > 0).then_some(run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_ran_if_it_did_in_any_process() {
        let report = r#"{"file":"/p/a.js","all":[1,5,9],"ran":[1],"notable":[[5,2,"get",["network"]],[9,3,"wipe",["file"]]]}
            not JSON
            {"file":"/p/a.js","all":[1,5,7,9],"ran":[5,99]}"#;
        let wipe =
            Function { file: "a.js".into(), line: 3, name: "wipe".into(), mentions: [Api::File].into() };
        let expected = CodeRun { functions: 4, ran: 2, notable: 1, not_run: vec![wipe] };
        assert_eq!((read(report.as_bytes(), "/p"), read(b"", "/p")), (Some(expected), None));
    }
}
