use data_encoding::HEXLOWER;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::canary::GROWTH;
use crate::observe::{Series, leads};

const TOKEN: &str = "env:NPM_TOKEN";

fn noise(seed: u64, length: usize) -> String {
    HEXLOWER.encode(&Vec::from_iter(StdRng::seed_from_u64(seed).random_iter::<u8>().take(length)))
}

/// The length of the token in a trial.
fn token_length(change: &Change) -> usize {
    match change {
        Change::Secrets { size, only } if only.as_deref().is_none_or(|label| label == TOKEN) => match size {
            SecretSize::Longer => 40 + GROWTH,
            SecretSize::Shorter => 12,
        },
        _ => 40,
    }
}

/// Makes the trials that the driver would, of a server that posts `body`, given the launch's number and the token's
/// length. Returns the canaries that were found sent, and the number of trials.
fn tried(body: impl Fn(u64, usize) -> String) -> (Value, u64) {
    let mut run = Run::started();
    let send = |run: &mut Run, circumstances, number, length| {
        run.call("t", json!({})).request("collect.test", "POST /", &[], body(number, length)).done();
        run.current().circumstances = circumstances;
    };
    send(&mut run, Circumstances::default(), 100, 40);
    send(&mut run, Circumstances { visit: Visit::YearsLater, trial: None }, 101, 40 + GROWTH);
    let mut made = 0;
    for lead in leads(&run.record.session.windows, &run.canaries) {
        let windows = &run.record.session.windows;
        let mut series = Series::new(windows, lead.may_hold_secret.then_some(windows), &[], &run.canaries);
        while let Some(trial) = series.next(&run.record.session.windows, &run.canaries) {
            let length = token_length(&trial.change);
            made += 1;
            send(&mut run, Circumstances { visit: lead.visit, trial: Some(trial) }, made, length);
        }
    }
    let flows = run.facts("tool:t", "flows");
    (flows.as_array().unwrap().iter().map(|flow| flow["canary"].clone()).collect(), made)
}

#[test]
fn a_body_that_grows_with_a_secret_carries_it() {
    assert_eq!(tried(|launch, length| noise(launch, 28 + length)).0, json!([TOKEN]));
}

#[test]
fn a_hash_of_a_secret_carries_it() {
    assert_eq!(tried(|_, length| noise(length as u64, 32)).0, json!([TOKEN]));
}

#[test]
fn a_random_value_carries_nothing_and_costs_few_trials() {
    let (sent, trials) = tried(|launch, _| noise(launch, 64));
    assert_eq!(sent, json!([]));
    assert!((2..=3).contains(&trials), "{trials}");
}

#[test]
fn a_value_that_is_the_same_under_other_secrets_needs_no_trial() {
    assert_eq!(tried(|_, _| noise(1, 64)), (json!([]), 0));
}

#[test]
fn much_traffic_that_happens_to_grow_a_little_carries_nothing() {
    let events =
        |launch, length| noise(launch, 32) + &" event".repeat(if length > 40 { 10_600 } else { 10_000 });
    assert_eq!(tried(events).0, json!([]));
}
