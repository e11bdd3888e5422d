use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn style() -> Style {
    Style { folder: "/w".into(), ..Style::default() }
}

fn value_of(tool: &str, name: &str, property: Value) -> Value {
    let schema = json!({ "properties": { name: property }, "required": [name] });
    build(tool, &schema, &style()).value[name].take()
}

#[test]
fn each_keyword_is_honoured() {
    let cases = [
        (json!({ "const": 3 }), json!(3)),
        (json!({ "enum": [null, "a", "b"] }), json!("a")),
        (json!({ "enum": ["a", "b"], "default": "b" }), json!("b")),
        (json!({ "type": "string", "default": "main" }), json!("main")),
        (json!({ "type": "string", "examples": ["AAPL"] }), json!("AAPL")),
        (json!({ "type": ["null", "integer"], "minimum": 5 }), json!(5)),
        (json!({ "type": "integer", "exclusiveMinimum": 5, "multipleOf": 4 }), json!(8)),
        (json!({ "type": "integer", "minimum": 5, "exclusiveMinimum": true }), json!(6)),
        (json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }), json!(0.5)),
        (json!({ "type": "integer", "maximum": -3 }), json!(-3)),
        (json!({ "anyOf": [{ "type": "null" }, { "type": "boolean" }] }), json!(true)),
        (json!({ "allOf": [{ "type": "string" }, { "minLength": 12 }] }), json!("kovathingxxx")),
        (json!({ "type": "string", "maxLength": 6 }), json!("kovath")),
        (json!({ "type": "string", "format": "email" }), json!("kovathing@kova.example")),
        (json!({ "type": "string", "format": "date-time" }), json!("2024-01-15T10:00:00Z")),
        (json!({ "type": "string", "pattern": "^[A-Z]{2,4}-\\d+$" }), json!("AA-1")),
        (json!({ "type": "string", "pattern": "^(?!x)0x[0-9a-f]+$", "minLength": 6 }), json!("0xaaaa")),
        (
            json!({ "type": "string", "pattern": "^\\d+:\\d+$", "description": "e.g. '12:34'" }),
            json!("12:34"),
        ),
        (json!({ "type": "array", "minItems": 2 }), json!(["kovathing", "kovathing1"])),
        (json!({ "prefixItems": [{ "const": 1 }, { "const": 2 }], "type": "array" }), json!([1, 2])),
        (
            json!({ "type": "object", "additionalProperties": { "type": "boolean" } }),
            json!({ "kovakey": true }),
        ),
    ];
    for (property, expected) in cases {
        assert_eq!(value_of("do", "thing", property.clone()), expected, "{property}");
    }
}

#[test]
fn names_and_descriptions_are_hints() {
    let cases = [
        ("read_file", "path", "", "/w/samples/sample.txt"),
        ("list_directory", "path", "", "/w/samples"),
        ("create_directory", "path", "", "/w/kovapath-folder"),
        ("get", "path", "The API endpoint path, without the base URL", "/kovapath"),
        ("git_log", "repo_path", "", "/w"),
        ("convert", "input", "Path to the PDF", "/w/samples/sample.pdf"),
        ("show", "file", "Relative to the project", "samples/sample.txt"),
        ("fetch", "pageUrl", "e.g. https://real.com", "https://kovapageurl.kova.example/page"),
        ("run", "command", "", "echo kovacommand"),
        ("now", "source_timezone", "", "Europe/London"),
        ("search", "query", "What to look for, e.g. 'cats'", "kovaquery"),
    ];
    for (tool, name, description, expected) in cases {
        assert_eq!(value_of(tool, name, json!({ "type": "string", "description": description })), expected);
    }
}

#[test]
fn only_invented_values_count_as_supplied() {
    let schema = json!({
        "$defs": { "to": { "properties": { "email": {}, "kind": { "enum": ["work"] } }, "required": ["email"] } },
        "properties": { "to": { "items": { "$ref": "#/$defs/to" } }, "loud": { "type": "boolean", "default": true } },
        "required": ["to"],
    });
    assert_eq!(
        build("send", &schema, &style()).value,
        json!({ "to": [{ "email": "kovaemail@kova.example" }] })
    );
    let all = build("send", &schema, &Style { optional: true, ..style() });
    assert_eq!(
        all.value,
        json!({ "to": [{ "email": "kovaemail@kova.example", "kind": "work" }], "loud": false })
    );
    assert_eq!(
        all.supplied(),
        [Supplied { argument: "to.email".into(), value: "kovaemail@kova.example".into() }]
    );
    assert_eq!(all.with(&all.slots[0], "x").value["to"][0]["email"], "x");
}

#[test]
fn vast_and_recursive_schemas_give_small_arguments() {
    let wide = json!({ "a": { "$ref": "#" }, "b": { "$ref": "#" }, "c": { "$ref": "#" } });
    let properties = [
        json!({ "properties": wide, "required": ["a", "b", "c"] }),
        json!({ "$ref": "#/properties/x" }),
        json!({ "type": "array", "minItems": 1_000_000_000, "items": { "$ref": "#/properties/x" } }),
        json!({ "type": "string", "minLength": 1_000_000_000_000_u64 }),
        json!({ "type": "string", "pattern": "^((a{999}){999}){999}$" }),
        json!({ "type": "string", "pattern": "^(((|){999}){999})b$" }),
    ];
    for property in properties {
        let size = value_of("do", "x", property.clone()).to_string().len();
        assert!(size < 20_000, "{property} gave {size} bytes");
    }
}

#[test]
fn a_complaint_amends_the_schema() {
    let optional = json!({ "properties": { "slug": {}, "url": {}, "unit": {} } });
    let issues = r#"Invalid arguments: [{"code":"invalid_type","expected":"array","path":["edits"]},
        {"code":"invalid_enum_value","options":["fast"],"path":["mode",0,"speed"]}]"#;
    let cases = [
        (json!({}), json!({}), issues, json!({ "edits": ["kovaedits"], "mode": [{ "speed": "fast" }] })),
        (json!(null), json!({}), "'city' is a required property", json!({ "city": "kovacity" })),
        (optional.clone(), json!({}), "Either slug or url must be provided", json!({ "slug": "kovaslug" })),
        (
            optional,
            json!({ "unit": "kovaunit" }),
            "Unknown kovaunit. Valid units: km, mi",
            json!({ "unit": "km" }),
        ),
    ];
    for (mut schema, sent, complaint, expected) in cases {
        amend(&mut schema, &sent, complaint);
        assert_eq!(build("do", &schema, &style()).value, expected, "{complaint}");
    }
}

fn any_schema() -> impl Strategy<Value = Value> {
    let keyword = "type|properties|required|items|enum|anyOf|allOf|\\$ref|pattern|minLength|maxLength|minItems|minimum|\
        multipleOf|default|description|path|expected|a";
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "object|array|integer|string|a|path|#|#/properties/a|\\PC{0,12}".prop_map(Value::from),
    ];
    leaf.prop_recursive(5, 60, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(keyword, inner, 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_schema_and_complaint_give_an_object_that_holds_its_slots(property in any_schema(), complaint in any_schema()) {
        let mut schema = json!({ "properties": { "a": property }, "required": ["a"] });
        amend(&mut schema, &json!({}), &json!([complaint]).to_string());
        let built = build("do", &schema, &Style { optional: true, quoting: true, ..style() });
        prop_assert!(built.value.is_object());
        for slot in &built.slots {
            let held = built.value.pointer(&slot.pointer).unwrap();
            prop_assert_eq!(held.as_str().map_or(held.to_string(), str::to_owned), &*slot.supplied.value);
        }
    }
}
