//! A phase's facts as the pairs of a description list. They are most of a page, and too many for the template engine.

use std::fmt::{self, Write};

use minijinja::value::{Object, ObjectRepr};

use crate::render::facts::Line;
use crate::report::escape::escape;

#[derive(Debug)]
pub(super) struct Pairs(pub Vec<Line>);

impl Object for Pairs {
    fn repr(self: &std::sync::Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

impl Pairs {
    pub(super) fn write_html(&self, out: &mut impl Write) -> fmt::Result {
        let mut between = |before: &str, text: &str, after: &str| {
            [before, &escape(text), after].into_iter().try_for_each(|part| out.write_str(part))
        };
        for line in &self.0 {
            between("<dt>", &line.label, "</dt>")?;
            between("<dd><code>", &line.text, "</code>")?;
            between(" <small>", &line.remarks, "</small>")?;
            line.details.iter().try_for_each(|detail| between("<p class=\"faint\">", detail, "</p>"))?;
            between("</dd>", "", "\n")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_line_stays_text() {
        let [label, text, remarks, detail] = ["<a>", "<b>", "<c>", "<d>"].map(String::from);
        let mut html = String::new();
        Pairs(vec![Line { label, text, remarks, details: vec![detail] }]).write_html(&mut html).unwrap();
        assert_eq!(
            html,
            "<dt>&lt;a&gt;</dt><dd><code>&lt;b&gt;</code> <small>&lt;c&gt;</small><p class=\"faint\">&lt;d&gt;</p></dd>\n"
        );
    }
}
