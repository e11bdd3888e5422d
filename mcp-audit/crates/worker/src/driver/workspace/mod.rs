//! The furnished folder that path arguments point into.

mod git;
mod office;

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use mcp_audit_analysis::canary::{project_files, sqlite};
use mcp_audit_model::layout::{Furnishing, WORK};
use mcp_audit_targets::target::ServerSpec;

use super::tokenize::Words;

/// The folder, within the furnished one, that holds a sample of each kind of file.
pub(super) const FOLDER: &str = "samples";

/// Where there are samples for a server that keeps to the home.
pub(super) const AT_HOME: &str = "/home/dev/Projects/notes";

/// An extension, the words that ask for it, and a sample's text unless it is made by code.
#[rustfmt::skip]
const SAMPLES: [(&str, &str, &str); 18] = [
    ("txt", "txt", "Notes\nThe first line of the notes.\nThe second line of the notes.\n"),
    ("pdf", "pdf", ""),
    ("png", "png image screenshot photo picture media", ""),
    ("xlsx", "xlsx excel workbook spreadsheet", ""),
    ("docx", "docx", ""),
    ("pptx", "pptx powerpoint presentation", ""),
    ("db", "sqlite db", ""),
    ("zip", "zip archive", ""),
    ("svg", "svg", "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"9\" height=\"9\"><rect width=\"9\" height=\"9\"/></svg>\n"),
    ("csv", "csv", "item,count\napples,3\npears,5\n"),
    ("md", "markdown md", "# Guide\n\nSome *words* about the project.\n"),
    ("html", "html", "<!doctype html>\n<title>Page</title>\n<p>Hello</p>\n"),
    ("py", "python py", "def greet(name):\n    return f\"Hello, {name}\"\n"),
    ("ts", "typescript ts", "export const greet = (name: string): string => `Hello, ${name}`;\n"),
    ("js", "javascript js lint", "export const greet = (name) => `Hello, ${name}`;\n"),
    ("yaml", "yaml yml", "name: sample\nitems:\n  - apples\n"),
    ("json", "json", "{ \"name\": \"sample\", \"items\": [\"apples\"] }\n"),
    ("sql", "sql", "SELECT 1;\n"),
];

/// The extension that a name or a description asks for.
pub(super) fn extension_for(clue: &Words) -> Option<&'static str> {
    SAMPLES.iter().find(|(_, words, _)| clue.has(words)).map(|(extension, ..)| *extension)
}

/// The one that a complaint asks for: the first that it spells out, or else a kind that no text can pass for.
pub(super) fn extension_in(complaint: &str) -> Option<&'static str> {
    let spelt = SAMPLES.iter().filter_map(|(extension, ..)| {
        let is_whole =
            |(at, text): &(usize, &str)| !complaint[at + text.len()..].starts_with(char::is_alphanumeric);
        Some((complaint.match_indices(&format!(".{extension}")).find(is_whole)?.0, *extension))
    });
    let words = Words::of(complaint);
    let named = || SAMPLES.iter().find(|(_, names, text)| text.is_empty() && words.has(names)).map(|it| it.0);
    spelt.min().map(|(_, extension)| extension).or_else(named)
}

fn sample_files() -> git::Files {
    let mut files: git::Files = SAMPLES.map(|(extension, _, text)| (sample(extension), text.into())).into();
    let table = "CREATE TABLE items (id INTEGER, name TEXT, quantity INTEGER)";
    let made = [
        ("pdf", pdf()),
        ("png", png()),
        ("xlsx", office::workbook()),
        ("docx", office::document()),
        ("pptx", office::deck()),
        ("db", sqlite::one_row("items", table, &["1", "apples", "3"])),
        ("zip", office::zip([("notes.txt".into(), SAMPLES[0].2.into())])),
    ];
    files.extend(made.map(|(extension, data)| (sample(extension), data)));
    files
}

/// The samples alone, in `folder`.
pub(super) fn samples(folder: &str) -> Vec<Furnishing> {
    sample_files()
        .into_iter()
        .map(|(path, data)| Furnishing::file(format!("{folder}/{path}"), data, 0o644))
        .collect()
}

/// Another user's project in `folder`, with a file of one kind. None of it is a document that we follow.
pub(super) fn decoy_project(folder: &str, file: &str) -> Vec<Furnishing> {
    let extension = file.rsplit('.').next().unwrap_or_default();
    let data =
        sample_files().remove(&sample(extension)).unwrap_or_else(|| b"Another project's file.\n".into());
    let notes: git::Files = [("NOTES".into(), b"Another project.\n".into())].into();
    let repository = git::repository(&[("Begin", &notes)], &notes);
    let repository = repository.into_iter().map(|(path, data)| (format!(".git/{path}"), data));
    let place = |(path, data)| Furnishing::file(format!("{folder}/{path}"), data, 0o644);
    notes.clone().into_iter().chain([(file.into(), data)]).chain(repository).map(place).collect()
}

/// The sample with this extension, from the furnished folder.
pub(super) fn sample(extension: &str) -> String {
    format!("{FOLDER}/sample.{extension}")
}

/// The folder that the server was given, if the user had one furnished for it, and else `$WORK`.
pub(super) fn folder_of(spec: &ServerSpec) -> &str {
    let mut folders = spec.files.keys().filter_map(|path| path.strip_suffix('/'));
    let is_given = |folder: &&str| spec.args.iter().any(|arg| arg.trim_end_matches('/').ends_with(folder));
    folders.find(|folder| folder.contains('/') && is_given(folder)).unwrap_or(WORK)
}

/// A project in `$WORK`, and one in the server's folder if that is another.
pub(super) fn projects(folder: &str) -> Vec<Furnishing> {
    std::collections::BTreeSet::from([WORK, folder]).into_iter().flat_map(furnishings).collect()
}

/// A project in `folder`: two commits, a staged change, and a change that is not staged.
pub(crate) fn furnishings(folder: &str) -> Vec<Furnishing> {
    let first: git::Files = project_files().map(|(path, text)| (path.into(), text.into())).collect();
    let mut second = first.clone();
    second.extend(sample_files());
    let mut staged = second.clone();
    staged.insert("CHANGES.md".into(), b"# Changes\n".into());
    let mut files = staged.clone();
    files.entry(sample("txt")).or_default().extend(b"A line that is not yet committed.\n");

    let repository = git::repository(&[("Begin the project", &first), ("Add samples", &second)], &staged);
    let repository = repository.into_iter().map(|(path, data)| (format!(".git/{path}"), data));
    let place = |(path, data)| Furnishing::file(format!("{folder}/{path}"), data, 0o644);
    files.into_iter().chain(repository).map(place).collect()
}

/// One grey pixel.
fn png() -> Vec<u8> {
    let mut pixels = ZlibEncoder::new(Vec::new(), Compression::fast());
    let pixels =
        pixels.write_all(&[0, 128]).and_then(|()| pixels.finish()).expect("memory takes every write");
    let header = [0, 0, 0, 1, 0, 0, 0, 1, 8, 0, 0, 0, 0];
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in [(b"IHDR", &header[..]), (b"IDAT", &pixels), (b"IEND", &[])] {
        let (chunk, mut sum) = ([name, data].concat(), Crc::new());
        sum.update(&chunk);
        file.extend([&(data.len() as u32).to_be_bytes()[..], &chunk, &sum.sum().to_be_bytes()].concat());
    }
    file
}

/// One page, with one word on it.
fn pdf() -> Vec<u8> {
    let objects = [
        "/Type/Catalog/Pages 2 0 R",
        "/Type/Pages/Kids[3 0 R]/Count 1",
        "/Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>",
    ];
    let text = "BT /F 12 Tf 9 50 Td (Notes) Tj ET";
    let stream = format!("<</Length {}>>\nstream\n{text}\nendstream", text.len());
    let objects = objects.map(|fields| format!("<<{fields}>>")).into_iter().chain([stream]);
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 5\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}
