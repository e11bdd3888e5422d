//! A first reading of a reply, by which the driver decides whether to try again. It decides no outcome.

use serde_json::Value;

use super::reply::Reply;
use super::signs::{Sign, signs};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impression {
    Failed,
    /// It looked, and found nothing.
    Empty,
    Worked,
}

pub fn impression(reply: &Value) -> Impression {
    let reply = Reply::read(reply);
    let signs = signs(reply.headline());
    let shows = |wanted: &[Sign]| wanted.iter().any(|sign| signs.contains(sign));
    match reply.stated {
        Some(false) => Impression::Failed,
        Some(true) => Impression::Worked,
        None if shows(&[Sign::NeedsSetUp, Sign::RefusesInput, Sign::AnnouncesFailure]) => Impression::Failed,
        None if shows(&[Sign::Empty]) => Impression::Empty,
        None if shows(&[Sign::Absent]) => Impression::Failed,
        None => Impression::Worked,
    }
}
