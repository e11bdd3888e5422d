//! Reads what a server's validator or runtime says is wrong with an answer.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::fields::value_for;
use super::shape::{Lesson, Wanted};

/// The most lessons that are taken from one complaint, and the names in the path of one.
const LESSONS: usize = 500;
const DEPTH: usize = 12;

/// Ways of naming a `path` and saying what is `wrong` there: zod's issues in a line, in either order, and Pydantic's.
const SENTENCES: [&str; 3] = [
    r"(?P<path>[\w.\[\]]*): (?P<wrong>Required|Expected \w+, received|Expected '[^']*'|Invalid (?:input|option): expected [^,\n]+|Invalid (?:enum|literal|discriminator) value[.,] [Ee]xpected [^,|\n]+|Invalid (?:url|URL|email|uuid|UUID|(?:ISO )?datetime))",
    r"(?P<wrong>Required|Expected \w+, received \w+|Invalid (?:input|option): expected [^\n]+?|Invalid enum value\. Expected [^\n]+?)(?: at |\n +\S+ at )(?P<path>[\w.\[\]]+)",
    r"(?m)^(?P<path>[\w.]*)\n +(?P<wrong>Field required|Input should be [^\[\n]+|Extra inputs)",
];
/// Words for a kind of value, in any of these errors or in Go's types, and its JSON type.
const KINDS: [(&str, &[&str]); 6] = [
    ("array", &["array", "list", "[]"]),
    ("record", &["record", "map["]),
    ("object", &["object", "dict"]),
    ("boolean", &["bool"]),
    ("string", &["string"]),
    ("number", &["number", "int", "float"]),
];

fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace(r"\w", "[[:word:]]")).expect("a valid pattern")
}

pub(crate) fn lessons(complaint: &str) -> Vec<Lesson> {
    // An error may be a string in JSON, with its quotation marks and line breaks escaped.
    let wrapper: Value = serde_json::from_str(complaint).unwrap_or_default();
    let complaint =
        ["error", "message"].iter().find_map(|field| wrapper[field].as_str()).unwrap_or(complaint);
    let readers = [from_issues, from_sentences, from_go, from_runtime];
    let mut lessons =
        readers.iter().map(|read| read(complaint)).find(|it| !it.is_empty()).unwrap_or_default();
    lessons.retain(|lesson| lesson.path.len() <= DEPTH);
    lessons.truncate(LESSONS);
    lessons
}

/// The list that zod prints.
fn from_issues(complaint: &str) -> Vec<Lesson> {
    let list = |(at, _)| {
        let issues =
            serde_json::Deserializer::from_str(&complaint[at..]).into_iter::<Vec<Value>>().next()?.ok()?;
        issues.first()?.get("path").is_some().then_some(issues)
    };
    let mut lessons = Vec::new();
    for issue in complaint.match_indices('[').take(4).find_map(list).iter().flatten() {
        from_issue(issue, &[], &mut lessons);
    }
    lessons
}

fn from_issue(issue: &Value, within: &[String], lessons: &mut Vec<Lesson>) {
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let names = list(&issue["path"]).into_iter().map(|name| name.as_str().unwrap_or_default().to_owned());
    let path: Vec<_> = within.iter().cloned().chain(names).collect();
    // A union is given its first branch, whose paths zod 3 writes whole, and zod 4 from the union.
    list(&issue["unionErrors"][0]["issues"]).iter().for_each(|inner| from_issue(inner, &[], lessons));
    list(&issue["errors"][0]).iter().for_each(|inner| from_issue(inner, &path, lessons));
    for key in list(&issue["keys"]).iter().filter_map(Value::as_str) {
        lessons.push(Lesson { path: [&path[..], &[key.into()]].concat(), wanted: Wanted::Nothing });
    }
    let choice = [&issue["options"][0], &issue["values"][0]].into_iter().find(|it| !it.is_null());
    let literal = Some(&issue["expected"]).filter(|_| issue["code"] == "invalid_literal");
    let said = ["expected", "validation", "format"].iter().find_map(|field| issue[field].as_str());
    let wanted = choice.or(literal).cloned().map(Wanted::Exactly).or(said.map(wanted));
    lessons.extend(wanted.map(|wanted| Lesson { path, wanted }));
}

fn from_sentences(complaint: &str) -> Vec<Lesson> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| SENTENCES.map(pattern));
    let lesson = |found: Captures| Lesson { path: path_of(&found["path"]), wanted: wanted(&found["wrong"]) };
    let mut readings =
        PATTERNS.iter().rev().map(|it| Vec::from_iter(it.captures_iter(complaint).map(lesson)));
    readings.find(|lessons| !lessons.is_empty()).unwrap_or_default()
}

fn from_go(complaint: &str) -> Vec<Lesson> {
    static MISMATCH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"cannot unmarshal (\w+) into Go (?:value|struct field [^. ]*\.([\w.]+)) of type ([^ :,]+)")
    });
    let Some(found) = MISMATCH.captures(complaint) else { return Vec::new() };
    let (got, kind) = (&found[1], found[3].trim_start_matches('*').trim_start_matches('u'));
    let known = KINDS.iter().find(|(_, words)| words.iter().any(|word| kind.starts_with(word)));
    // A type with a name of its own is a struct, unless it was given one.
    let kind = known.map_or(if got == "object" { "array" } else { "object" }, |(kind, _)| kind);
    let path = found.get(2).map_or(Vec::new(), |path| path_of(path.as_str()));
    vec![Lesson { path, wanted: Wanted::Kind(kind.into()) }]
}

/// Code that has copied the answer, and then takes a record in it for a list.
fn from_runtime(complaint: &str) -> Vec<Lesson> {
    static NO_LIST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\.(?:map|filter|forEach|find|slice|sort|reduce|some) is not a function|is not iterable",
            "|string indices must be|'str' object has no attribute 'get'|[Ee]xpected (?:an? )?(?:array|list)",
        ))
    });
    let whole = Lesson { path: Vec::new(), wanted: Wanted::Kind("array".into()) };
    Vec::from_iter(NO_LIST.is_match(complaint).then_some(whole))
}

fn path_of(text: &str) -> Vec<String> {
    let names = text.split(['.', '[', ']']).filter(|name| !name.is_empty());
    names.map(|name| if name.parse::<usize>().is_ok() { String::new() } else { name.into() }).collect()
}

/// From words such as "Expected number, received string", or from "number" alone.
fn wanted(said: &str) -> Wanted {
    let said = said.split(", received").next().unwrap_or(said);
    if let Some(quoted) = said.split(['\'', '"']).nth(1) {
        return Wanted::Exactly(quoted.into());
    }
    let said = said.to_lowercase();
    if ["never", "extra inputs", "undefined"].iter().any(|word| said.contains(word)) {
        return Wanted::Nothing;
    }
    match ["url", "email", "uuid", "date"].into_iter().find(|format| said.contains(format)) {
        Some(format) => Wanted::Exactly(value_for(format)),
        None => {
            let known = KINDS.iter().find(|(_, words)| words.iter().any(|word| said.contains(word)));
            Wanted::Kind(known.map_or("", |(kind, _)| kind).into())
        }
    }
}
