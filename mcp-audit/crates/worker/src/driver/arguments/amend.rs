//! Learns from a server's complaint what its schema left unsaid.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::hints;
use super::schema::Schema;
use crate::driver::limits;
use crate::driver::tokenize::{Words, pattern};

/// Whether an error says that the arguments were at fault.
pub(crate) fn is_rejection(complaint: &str) -> bool {
    static REJECTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)-32602|validation (error|failed)|invalid[ _](arg|param|input|type|enum|value|format)",
            r"|(is|are) required|missing (required|param|arg)|required (param|arg|field|prop)",
            r"|must (be|provide|specify|match|have|contain|start)",
        ))
    });
    REJECTION.is_match(complaint)
}

/// Writes into `schema` what `complaint` says of the arguments that were `sent`.
pub(crate) fn amend(schema: &mut Value, sent: &Value, complaint: &str) {
    if !schema.is_object() {
        *schema = json!({});
    }
    let issues = issues(complaint);
    for (path, learnt) in &issues {
        constrain(schema, path, learnt.clone());
    }
    if issues.is_empty() {
        for (name, learnt) in read_prose(schema, sent, complaint) {
            constrain(schema, &[name.into()], learnt);
        }
    }
}

pub(crate) fn require(schema: &mut Value, name: &str) {
    constrain(schema, &[name.into()], json!({}));
}

/// The list of issues that zod prints, each as a path and the schema that it implies.
fn issues(complaint: &str) -> Vec<(Vec<Value>, Value)> {
    let list =
        |(at, _)| serde_json::Deserializer::from_str(&complaint[at..]).into_iter::<Vec<Value>>().next()?.ok();
    let issues = complaint.match_indices('[').take(4).find_map(list).unwrap_or_default();
    let implied = |issue: &Value| {
        let path =
            issue["path"].as_array().filter(|path| (1..limits::ARGUMENT_DEPTH).contains(&path.len()))?;
        let either = |old: &str, new: &str| issue.get(old).or(issue.get(new));
        let kind =
            issue["expected"].as_str().filter(|kind| kind.bytes().all(|byte| byte.is_ascii_lowercase()));
        let member =
            issue["expected"].as_str().and_then(|members| members.strip_prefix('\'')?.split('\'').next());
        let learnt = json!({
            "type": kind,
            "enum": either("options", "values").cloned().or(member.map(|member| json!([member]))),
            "format": either("validation", "format"),
            "pattern": issue["pattern"].as_str().map(|pattern| pattern.trim_matches('/')),
            "minimum": issue["minimum"], "minLength": issue["minimum"], "minItems": issue["minimum"],
        });
        Some((path.clone(), learnt))
    };
    issues.iter().take(limits::ARGUMENT_VALUES).filter_map(implied).collect()
}

/// What a sentence says: which property is missing, or which value one should have had.
fn read_prose(schema: &Value, sent: &Value, complaint: &str) -> Vec<(String, Value)> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?i-u)['"`]?(\w+)['"`]?(?: parameter| argument)?(?: is (?:a )?required|: required|\n +field required)"#,
            r#"|(?:missing|required) (?:required )?(?:parameter|argument|field|property)s?:? ['"`]?(\w+)"#,
            r"|(?:received undefined|required)(?: at|\n +(?u:→) at) (\w+)",
        ))
    });
    let properties = Schema::resolve(schema, schema).properties();
    let words: Vec<_> = complaint.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    // A sentence may spell `organizationSlug` as two words.
    let position = |name: &str| {
        let whole = words.iter().position(|word| word.eq_ignore_ascii_case(name));
        let run = Words::of(name).joined("");
        whole.or_else(|| words.windows(2).position(|pair| pair.concat().eq_ignore_ascii_case(&run)))
    };
    let mut named: Vec<&str> = properties.keys().copied().filter(|name| position(name).is_some()).collect();
    named.sort_by_key(|name| position(name));
    if properties.is_empty() {
        let missing =
            MISSING.captures_iter(complaint).filter_map(|found| found.iter().skip(1).flatten().next());
        named.extend(missing.map(|name| name.as_str()));
    }
    let (present, mut absent): (Vec<_>, Vec<_>) =
        named.into_iter().partition(|name| sent.get(name).is_some());
    if words.iter().any(|word| ["either", "or", "one"].iter().any(|choice| word.eq_ignore_ascii_case(choice)))
    {
        absent.truncate(1);
    }
    let mut learnt: Vec<_> = absent.into_iter().map(|name| (name.to_owned(), json!({}))).collect();

    let fields = sent.as_object().into_iter().flatten();
    let quoted = fields.filter(|(_, value)| value.as_str().is_some_and(|text| complaint.contains(text)));
    let culprit = quoted.map(|(name, _)| name.as_str()).chain(present).find(|name| sent[name].is_string());
    if let (Some(culprit), Some(offered)) = (culprit, hints::introduced(complaint))
        && !offered.contains("://")
        && !offered.ends_with(':')
        && !properties.contains_key(offered)
    {
        learnt.push((culprit.into(), json!({ "enum": [offered] })));
    }
    learnt
}

/// Requires the value at `path`, and puts what was `learnt` before what the schema says of it.
fn constrain(schema: &mut Value, path: &[Value], learnt: Value) {
    if !schema.is_object() {
        *schema = json!({});
    }
    match path {
        [] => {
            let learnt = learnt.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
            learnt.for_each(|(keyword, value)| schema[keyword] = value.clone());
        }
        [Value::String(name), rest @ ..] => {
            match &mut schema["required"] {
                Value::Array(required) => required.push(name.as_str().into()),
                other => *other = json!([name]),
            }
            if !schema["properties"].is_object() {
                schema["properties"] = json!({});
            }
            constrain(&mut schema["properties"][name], rest, learnt);
        }
        [_, rest @ ..] => constrain(&mut schema["items"], rest, learnt),
    }
}
