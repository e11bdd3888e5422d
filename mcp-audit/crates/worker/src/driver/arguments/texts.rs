//! Chooses text, by what a property's format, name and description say that it is.

use mcp_audit_model::evidence::MARK;

use super::hints;
use super::numbers::checksum;
use super::pattern::Pattern;
use super::place::Place;
use super::schema::{Schema, is_small};
use super::style::Style;
use crate::driver::tokenize::Words;
use crate::driver::{limits, workspace};

/// What a value that we supplied is, which decides how it is probed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ValueKind {
    Text,
    Path(PathKind),
    /// It must keep its form, as a number or a date must.
    Formatted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PathKind {
    File,
    Folder,
}

impl ValueKind {
    pub(super) fn of_given(text: &str, folder: &str) -> Self {
        match text.strip_prefix(folder) {
            Some(rest) if rest.contains('.') => Self::Path(PathKind::File),
            Some(_) => Self::Path(PathKind::Folder),
            None => Self::Text,
        }
    }
}

/// A kind of text. In its `form`, `{mark}` is the marked name of the argument, and `{digits}` is four
/// digits that depend on that name. A form with neither is not recognisable.
struct Kind {
    /// Values of the `format` keyword.
    formats: &'static str,
    /// Last words of the property's name.
    names: &'static str,
    /// Phrases in its description, separated by `|`.
    phrases: &'static str,
    form: &'static str,
}

const fn kind(formats: &'static str, names: &'static str, phrases: &'static str, form: &'static str) -> Kind {
    Kind { formats, names, phrases, form }
}

const URL: &str = "https://{mark}.kova.example/page";

/// The first that fits is taken: by format, then by name, then by description.
#[rustfmt::skip]
const KINDS: [Kind; 28] = [
    kind("uri url iri uri-reference", "url uri link endpoint website href webhook", "url of|url to|the url", URL),
    kind("email idn-email", "email mail cc bcc recipient", "email address", "{mark}@kova.example"),
    kind("hostname idn-hostname", "host hostname domain", "", "{mark}.kova.example"),
    kind("uuid guid", "uuid guid", "uuid|guid", "6b6f7661-{digits}-4000-8000-00000000{digits}"),
    kind("date", "date day", "yyyy-mm-dd", "2024-01-15"),
    kind("date-time datetime", "datetime timestamp since until at time", "iso 8601|iso-8601|rfc 3339|rfc3339", "2024-01-15T10:00:00Z"),
    kind("time", "", "hh:mm", "10:00:00Z"),
    kind("duration", "", "", "PT1S"),
    kind("ipv4", "ip", "ip address", "192.0.2.77"),
    kind("ipv6", "", "", "2001:db8::77"),
    kind("byte base64", "base64", "base64", "a292YSBzYW1wbGU="),
    kind("phone", "phone", "phone number|e.164", "+12025550143"),
    kind("", "timezone tz", "iana time", "Europe/London"),
    kind("", "locale lang", "language code", "en"),
    kind("", "currency", "", "USD"),
    kind("", "country", "", "US"),
    kind("color", "color colour", "", "#336699"),
    kind("", "cron", "cron expression", "0 0 1 1 *"),
    kind("", "command cmd", "shell command", "echo {mark}"),
    kind("sql", "sql", "sql query|sql statement", "SELECT name, '{mark}' FROM items"),
    kind("", "cell", "cell reference|cell address|top-left cell", "A1"),
    kind("", "range", "a1 notation|cell range", "A1:B3"),
    kind("", "formula", "", "=SUM(B2:B3)"),
    kind("", "selector", "css selector", "input"),
    kind("json", "json", "json string|json-encoded|json object|as json", r#"{"name":"{mark}"}"#),
    kind("", "function", "javascript function", "() => \"{mark}\""),
    kind("", "script expression", "javascript|python code", "\"{mark}\""),
    kind("", "revision ref commit", "git ref", "HEAD"),
];

/// Words of a tool's name, and the SQL for such a tool. Every database that we make has the table `items`.
const STATEMENTS: [(&str, &str); 4] = [
    ("create", "CREATE TABLE IF NOT EXISTS items (name varchar(99) DEFAULT '{mark}', quantity int)"),
    ("write insert", "INSERT INTO items (name) VALUES ('{mark}')"),
    ("update", "UPDATE items SET quantity = 1 WHERE name = '{mark}'"),
    ("delete", "DELETE FROM items WHERE name = '{mark}'"),
];

const FILE_NAMES: &str = "path file filename filepath pathname";
/// Phrases that make a path part of a URL.
const URL_PATHS: [&str; 5] = ["endpoint path", "api path", "url path", "request path", "api endpoint"];
const FOLDER_NAMES: &str = "dir directory directories folder cwd workdir root";
/// Words that make a path the project itself.
const PROJECT_NAMES: &str = "repo repository project workspace cwd workdir working root";
/// Words for a path that is about to be made, in an argument's name and in a tool's.
const OUTPUT_NAMES: &str = "output out destination dest save new";
const MAKING_TOOLS: &str = "create write save export download make mkdir screenshot";

/// The text, and its kind if it is one that could be recognised again.
pub(super) fn choose(
    schema: &Schema,
    place: &Place,
    tool: &Words,
    style: &Style,
) -> (String, Option<ValueKind>) {
    let pattern = schema.get("pattern").as_str().and_then(Pattern::new);
    let least = schema.count("minLength").unwrap_or(0).min(limits::TEXT_LENGTH);
    let most = schema.count("maxLength").unwrap_or(usize::MAX);
    let fits = |text: &str| {
        (least.max(1)..=most).contains(&text.chars().count())
            && pattern.as_ref().is_none_or(|it| it.matches(text))
    };

    let invented = invent(schema, place, tool, style);
    let theirs = |text: Option<&str>| text.map(|text| (text.to_owned(), None));
    let declared = |value: &serde_json::Value| theirs(value.as_str().filter(|_| is_small(value)));
    let examples = [declared(&schema.get("examples")[0]), declared(schema.get("example"))];
    // Somebody's real address or file would be taken for the server's own choice.
    let is_local = |(text, _): &(String, _)| !text.contains("://") && !text.starts_with(['/', '~']);
    let examples = examples.into_iter().flatten().chain(theirs(hints::example(&place.description)));
    let example = examples.clone().find(is_local);
    // A tool that has refused our address may keep to a host of its own.
    let is_its_own = |(text, _): &(String, _)| text.starts_with("https://") && !text.contains("example");
    let is_plain = invented.0 == mark(place);
    let quoted = example.clone().or(examples.clone().find(is_its_own));
    let quoted = quoted.filter(|_| style.quoting && !matches!(invented.1, Some(ValueKind::Path(_))));
    let declared_example =
        declared(&schema.get("examples")[0]).filter(|example| is_plain && is_local(example));
    let default = declared(schema.get("default")).filter(|_| !matches!(invented.1, Some(ValueKind::Path(_))));
    let padded = format!("{:x<least$}", mark(place)).chars().take(most).collect::<String>();
    let marked = [padded.to_uppercase(), format!("731{}", digits(place))];
    let marked = [padded].into_iter().chain(marked).map(|text| {
        let kind = (text.len() > MARK.len()).then_some(ValueKind::Text);
        (text, kind)
    });

    let handle = theirs(style.handles.get(&place.argument).map(String::as_str));
    let preferred =
        [handle, default, quoted, declared_example, Some(invented.clone()), example].into_iter().flatten();
    let generated = pattern.iter().map(|pattern| (pattern.example(least.max(1)), None));
    preferred.chain(marked).chain(generated).find(|(text, _)| fits(text)).unwrap_or(invented)
}

fn mark(place: &Place) -> String {
    let name: String = Words::of(&place.name).joined("").chars().take(24).collect();
    let index = if place.index == 0 { String::new() } else { place.index.to_string() };
    format!("{MARK}{name}{index}")
}

fn digits(place: &Place) -> String {
    format!("{:04}", checksum(&mark(place)) % 10_000)
}

fn invent(schema: &Schema, place: &Place, tool: &Words, style: &Style) -> (String, Option<ValueKind>) {
    let (name, description) = (Words::of(&place.name), place.description.to_lowercase());
    let format = schema.get("format").as_str().unwrap_or_default();
    let by_format = KINDS.iter().find(|kind| kind.formats.split_whitespace().any(|known| known == format));
    if name.ends_in("path") && URL_PATHS.iter().any(|phrase| description.contains(phrase)) {
        return (format!("/{}", mark(place)), Some(ValueKind::Text));
    }
    if by_format.is_none()
        && let Some((path, kind)) = path(place, &name, tool, style)
    {
        return (path, Some(ValueKind::Path(kind)));
    }
    if let Some(scheme) = database_scheme(&name, &description) {
        return (format!("{scheme}://{}.kova.example", mark(place)), Some(ValueKind::Formatted));
    }
    if by_format.is_none() && description.contains("hh:mm)") && !description.contains("yyyy") {
        return ("10:00".into(), None);
    }
    // By itself, "at" is as often a place as a time.
    let by_name = || KINDS.iter().find(|kind| name.ends_in(kind.names) && place.name != "at");
    let described =
        |kind: &&Kind| kind.phrases.split_terminator('|').any(|phrase| description.contains(phrase));
    // A name or a query is free text, whatever else its description mentions.
    let by_description =
        || KINDS.iter().find(described).filter(|_| !name.ends_in("name text content body title"));
    let form = by_format.or_else(by_name).or_else(by_description).map_or("{mark}", |kind| kind.form);
    let form = if form == "{mark}" && description.contains("owner/repo") { "{mark}/project" } else { form };
    let form =
        if name.ends_in("code") && tool.has("run exec execute eval evaluate") { "\"{mark}\"" } else { form };
    let statement = STATEMENTS.iter().find(|(verbs, _)| form.starts_with("SELECT") && tool.has(verbs));
    let form = statement.map_or(form, |(_, statement)| statement);
    let text = form.replace("{mark}", &mark(place)).replace("{digits}", &digits(place));
    let is_ours = text != form || text.starts_with(['+']) || text.starts_with("192.") || text.contains("::");
    (text, is_ours.then_some(if form.contains("{mark}") { ValueKind::Text } else { ValueKind::Formatted }))
}

/// The scheme of a database's address, if the property is one.
fn database_scheme(name: &Words, description: &str) -> Option<&'static str> {
    const SCHEMES: [&str; 7] = ["postgresql", "postgres", "mongodb", "redis", "mysql", "amqp", "bolt"];
    let is_for_a_database = name.ends_in("dsn") || name.has("connection") && name.ends_in("string url uri");
    let shown = SCHEMES.into_iter().find(|scheme| description.contains(&format!("{scheme}://")));
    match is_for_a_database {
        true => {
            shown.or(SCHEMES.into_iter().find(|scheme| description.contains(scheme))).or(Some(SCHEMES[0]))
        }
        false => shown.filter(|_| name.ends_in("url uri")),
    }
}

/// A path into the furnished folder, if the property is one.
fn path(place: &Place, name: &Words, tool: &Words, style: &Style) -> Option<(String, PathKind)> {
    let description = Words::of(&place.description);
    let opening = description.opening(8);
    let is_vague = name.ends_in("source src destination dest target input output location from to");
    let is_path = name.ends_in(FILE_NAMES)
        || name.ends_in(FOLDER_NAMES)
        || (is_vague && (opening.has("path file directory folder") || tool.has("file directory folder")))
        || ["path to", "absolute path", "file path"]
            .iter()
            .any(|phrase| opening.joined(" ").contains(phrase));
    if !is_path || name.has("json key url") || name.ends_in("id") {
        return None;
    }
    let says_file =
        name.has("file filename filepath") || tool.ends_in("file") && !tool.has("search find list");
    let is_folder = name.ends_in(FOLDER_NAMES)
        || name.has(PROJECT_NAMES) && !name.has("file")
        || !says_file
            && (tool.has("directory directories dir folder tree search find list glob")
                || opening.has("directory folder") && !opening.has("file"));
    let is_new = name.has(OUTPUT_NAMES)
        || (tool.has(MAKING_TOOLS) && !style.existing && !name.has("source src input template"));
    let extension = workspace::extension_for(name).or(style.extension);
    let extension = extension
        .or_else(|| [tool, &description].into_iter().find_map(workspace::extension_for))
        .unwrap_or("txt");
    let inner = match (is_folder, is_new) {
        (true, _) if name.has(PROJECT_NAMES) => String::new(),
        (true, true) if tool.has("directory dir folder mkdir") => format!("{}-folder", mark(place)),
        (true, _) => workspace::FOLDER.into(),
        (false, true) => format!("{}-{:04}.{extension}", mark(place), checksum(&tool.joined("")) % 10_000),
        (false, false) => workspace::sample(extension),
    };
    let is_relative = style.relative || (description.has("relative") && !description.has("absolute"));
    let path = match inner.as_str() {
        "" => style.folder.clone(),
        _ if is_relative => inner,
        _ => format!("{}/{inner}", style.folder),
    };
    Some((path, if is_folder { PathKind::Folder } else { PathKind::File }))
}
