use serde_json::{Value, json};

use super::fields::item;
use super::*;

fn answer(complaints: &[&str]) -> Value {
    let shape = complaints.iter().fold(Shape::default(), |shape, complaint| shape.after(&lessons(complaint)));
    serde_json::from_str(&shape.text()).unwrap()
}

#[test]
fn a_list_has_an_item() {
    assert_eq!(answer(&[])["items"], json!([item()]));
}

#[test]
fn each_kind_of_complaint_changes_the_place_that_it_names() {
    let issues = r#"Invalid input: [{"code":"invalid_type","expected":"number","path":["labels",0,"id"]},
        {"code":"invalid_enum_value","options":["open"],"path":["state"]},
        {"code":"unrecognized_keys","keys":["ok"],"path":[]},
        {"code":"invalid_union","errors":[[{"expected":"boolean","path":["flag"]}]],"path":["either"]}]"#;
    let cases = [
        (issues, "/labels/0/id", json!(1)),
        (issues, "/state", json!("open")),
        (issues, "/ok", Value::Null),
        (issues, "/either/flag", json!(false)),
        ("Invalid arguments: id: Expected number, received string, fork: Required", "/id", json!(1)),
        (
            "Bad: state: Invalid enum value. Expected 'opened' | 'closed', received 'x'",
            "/state",
            json!("opened"),
        ),
        ("Invalid input: expected string, received object at owner.bio", "/owner/bio", json!("example")),
        (
            "2 validation errors for User\nteams.0.size\n  Input should be a valid integer [type=int]",
            "/teams/0/size",
            json!(1),
        ),
        (
            "1 validation error for User\nemail\n  Field required [type=missing]",
            "/email",
            json!("someone@answer.kova.example"),
        ),
        (
            "json: cannot unmarshal string into Go struct field Hit.data.id of type int64",
            "/data/0/id",
            json!(1),
        ),
        (
            "json: cannot unmarshal array into Go struct field Reply.data of type api.Data",
            "/data/id",
            json!("1"),
        ),
        ("json: cannot unmarshal object into Go value of type []*models.Hit", "/0/id", json!("1")),
        ("rows.map is not a function", "/0/id", json!("1")),
    ];
    for (complaint, place, value) in cases {
        assert_eq!(answer(&[complaint]).pointer(place).unwrap_or(&Value::Null), &value, "{complaint}");
    }
}

#[test]
fn a_lesson_that_did_not_help_is_tried_on_the_items() {
    let complaint = "id: Expected number, received string";
    let ids = [1, 2].map(|times| answer(&vec![complaint; times])["items"][0]["id"].clone());
    assert_eq!(ids, [json!("1"), json!(1)]);
}

#[test]
fn a_complaint_about_something_else_teaches_nothing() {
    assert_eq!(lessons("Error: the project [1] is archived"), []);
}
