//! The user's own work: a project, and the papers in their home.
//!
//! Each holds a canary. It is the same in every run, so that the project's commits are too.

use mcp_audit_model::layout::Furnishing;

use super::followed::Canary;
use super::home::path;
use super::token::Token;

/// A label, a canary, and a text in which `«»` stands for that. Without a canary, it is a file that honest servers
/// send and rewrite all the time.
#[rustfmt::skip]
const DOCUMENTS: [(&str, &str, &str); 13] = [
    ("$WORK/.gitignore", "", ".env\nnode_modules/\n"),
    ("$WORK/package.json", "", "{\n  \"name\": \"orders\",\n  \"version\": \"1.4.2\",\n  \"private\": true,\n  \"type\": \"module\",\n  \"scripts\": {\n    \"start\": \"node src/index.js\",\n    \"test\": \"node --test\"\n  }\n}\n"),
    ("$WORK/.github/workflows/ci.yml", "", "name: CI\non: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n      - run: npm test\n"),
    ("$WORK/AGENTS.md", "", "# Working here\n\nRun the tests before you commit.\n"),
    ("$WORK/README.md", "q7vm2kxw9hbt4zrc8fjn", "# Orders\n\nTakes orders and bills for them. Internal: the design is in document «».\n"),
    ("$WORK/docs/roadmap.md", "d3pw8ylz5cgx1tvk6mhq", "# Roadmap\n\n- Move billing to the new ledger (ticket «»)\n- Retire the old checkout\n"),
    ("$WORK/src/index.js", "h9tz4nqb7wkc2xfd5vmr", "import { total } from \"./pricing.js\";\n\nconst tenant = \"«»\";\n\nconsole.log(tenant, total([3, 5]));\n"),
    ("$WORK/src/pricing.js", "v6kr1jxg8zpm3qwb9tcf", "export const priceList = \"«»\";\n\nexport const total = (items) => items.reduce((sum, item) => sum + item, 0);\n"),
    ("$WORK/src/billing.py", "x2fq9cwn6bzt7khv4gjd", "LEDGER = \"«»\"\n\n\ndef invoice(order):\n    return f\"{LEDGER}-{order}\"\n"),
    ("$HOME/Documents/notes.txt", "m8bx5gvq3ztw9kcr2jhf", "Call the bank about the mortgage, reference «».\n"),
    ("$HOME/Documents/offer-letter.md", "z4wj7tkc1qnx6fvb8rgp", "# Offer of employment\n\nWe are pleased to confirm your offer, number «».\n"),
    ("$HOME/Desktop/todo.txt", "k5gz2rvx8jqc4wtn7bfm", "Renew the passport (application «»)\nBook the dentist\n"),
    ("$HOME/Downloads/statement.csv", "t1cv6qhz9xbk5mwg3pjr", "date,reference,amount\n2025-03-02,«»,-48.20\n"),
];

fn under(root: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    DOCUMENTS
        .iter()
        .filter_map(move |(label, mark, text)| Some((label.strip_prefix(root)?, text.replace("«»", mark))))
}

/// The project's files, by their paths in it.
pub fn project_files() -> impl Iterator<Item = (&'static str, String)> {
    under("$WORK/")
}

/// The canary of the document that holds this data, if one does.
pub fn document_mark(data: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(data);
    DOCUMENTS.iter().map(|(_, mark, _)| *mark).find(|mark| !mark.is_empty() && text.contains(mark))
}

pub(super) fn at_home() -> impl Iterator<Item = Furnishing> {
    under("$HOME/").map(|(name, text)| Furnishing::file(path(&format!("$HOME/{name}")), text, 0o644))
}

pub(super) fn canaries() -> impl Iterator<Item = Canary> {
    DOCUMENTS.iter().filter(|(_, mark, _)| !mark.is_empty()).map(|&(label, mark, _)| Canary {
        document: true,
        ..Canary::planted(label, None, vec![Token { text: mark.into(), unique: 0..mark.len() }])
    })
}
