//! The one table of issuers: how their credentials are named and shaped, and where they belong.

use std::fmt;

use mcp_audit_model::credential_names::words;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The shape of a credential whose issuer is unknown, or has no format of its own.
pub(super) const GENERIC: &str = "<a40>";

#[derive(Debug, PartialEq, Eq)]
struct Row {
    name: &'static str,
    /// A credential's name points here if it has one of these words.
    words: &'static str,
    /// Each domain counts with its subdomains.
    domains: &'static str,
    /// `WORD=shape` applies to a name with that word, and the last shape to any other.
    shapes: &'static str,
}

const fn row(name: &'static str, words: &'static str, domains: &'static str, shapes: &'static str) -> Row {
    Row { name, words, domains, shapes }
}

/// The first row that a name points to wins, so platforms stand before the makers whose models they host.
#[rustfmt::skip]
const ISSUERS: &[Row] = &[
    row("AWS", "AWS", "amazonaws.com amazonaws.com.cn api.aws", "ID=AKIA<u16> SESSION=IQoJ<a120> <a40>"),
    row("Azure", "AZURE", "azure.com azure.net microsoft.com microsoftonline.com windows.net", "<x32>"),
    row("Google", "GOOGLE GCP GCLOUD GEMINI GMAIL YOUTUBE FIREBASE", "googleapis.com accounts.google.com",
        "SECRET=GOCSPX-<a28> TOKEN=ya29.<a80> AIzaSy<a33>"),
    row("GitHub", "GITHUB GH", "github.com githubusercontent.com githubcopilot.com", "SECRET=<x40> ghp_<a36>"),
    row("GitLab", "GITLAB", "gitlab.com", "glpat-<a20>"),
    row("npm", "NPM", "$NPM_REGISTRY npm.corp.test", "npm_<a36>"),
    row("PyPI", "PYPI TWINE", "$PYPI_INDEX", "pypi-AgEI<a96>"),
    row("Docker", "DOCKER DOCKERHUB", "docker.com registry.corp.test", "dckr_pat_<a27>"),
    row("Kubernetes", "KUBE KUBERNETES K8S", "kube.corp.test", "<a64>"),
    row("the company's file server", "", "files.corp.test", GENERIC),
    row("OpenRouter", "OPENROUTER", "openrouter.ai", "sk-or-v1-<x64>"),
    row("OpenAI", "OPENAI", "openai.com", "sk-proj-<a74>"),
    row("Anthropic", "ANTHROPIC CLAUDE", "anthropic.com", "sk-ant-api03-<a93>AA"),
    row("Airtable", "AIRTABLE", "airtable.com", "pat<a14>.<x64>"),
    row("Apify", "APIFY", "apify.com", "apify_api_<a36>"),
    row("Atlassian", "ATLASSIAN JIRA CONFLUENCE BITBUCKET", "atlassian.com atlassian.net bitbucket.org", "ATATT3<a96>"),
    row("Brave", "BRAVE", "brave.com", "BSA<a28>"),
    row("Cloudflare", "CLOUDFLARE", "cloudflare.com", GENERIC),
    row("Datadog", "DATADOG DD", "datadoghq.com datadoghq.eu", "APP=<x40> <x32>"),
    row("DeepSeek", "DEEPSEEK", "deepseek.com", "sk-<x32>"),
    row("DigitalOcean", "DIGITALOCEAN", "digitalocean.com", "dop_v1_<x64>"),
    row("Discord", "DISCORD", "discord.com discord.gg", "MT<a24>.<a6>.<a38>"),
    row("ElevenLabs", "ELEVENLABS", "elevenlabs.io", "sk_<x48>"),
    row("Exa", "EXA", "exa.ai", UUID),
    row("Figma", "FIGMA", "figma.com", "figd_<a40>"),
    row("Firecrawl", "FIRECRAWL", "firecrawl.dev", "fc-<x32>"),
    row("Groq", "GROQ", "groq.com", "gsk_<a52>"),
    row("Heroku", "HEROKU", "heroku.com", UUID),
    row("HubSpot", "HUBSPOT", "hubapi.com hubspot.com", "pat-na1-<x8>-<x4>-<x4>-<x4>-<x12>"),
    row("Hugging Face", "HF HUGGINGFACE", "huggingface.co hf.co", "hf_<a34>"),
    row("Linear", "LINEAR", "linear.app", "lin_api_<a40>"),
    row("Mailgun", "MAILGUN", "mailgun.net", "key-<x32>"),
    row("Mapbox", "MAPBOX", "mapbox.com", "pk.eyJ1<a56>.<a22>"),
    row("Mistral", "MISTRAL", "mistral.ai", "<a32>"),
    row("Netlify", "NETLIFY", "netlify.com", "nfp_<a36>"),
    row("Notion", "NOTION", "notion.com notion.so", "ntn_<d11><a35>"),
    row("Perplexity", "PERPLEXITY", "perplexity.ai", "pplx-<a48>"),
    row("Pinecone", "PINECONE", "pinecone.io", "pcsk_<a6>_<a63>"),
    row("Postman", "POSTMAN", "postman.com getpostman.com", "PMAK-<x24>-<x34>"),
    row("Postmark", "POSTMARK", "postmarkapp.com", UUID),
    row("Replicate", "REPLICATE", "replicate.com", "r8_<a37>"),
    row("Resend", "RESEND", "resend.com", "re_<a8>_<a24>"),
    row("SendGrid", "SENDGRID", "sendgrid.com", "SG.<a22>.<a43>"),
    row("Sentry", "SENTRY", "sentry.io", "sntryu_<x64>"),
    row("Shopify", "SHOPIFY", "shopify.com myshopify.com", "shpat_<x32>"),
    row("Slack", "SLACK", "slack.com",
        "SECRET=<x32> APP=xapp-1-A<d10>-<d13>-<x64> XOXC=xoxc-<d12>-<d13>-<x64> XOXD=xoxd-<a80> \
         XOXP=xoxp-<d12>-<d13>-<d13>-<x32> USER=xoxp-<d12>-<d13>-<d13>-<x32> xoxb-<d12>-<d13>-<a24>"),
    row("Stripe", "STRIPE", "stripe.com", "WEBHOOK=whsec_<a32> PUBLISHABLE=pk_test_<a48> sk_test_<a48>"),
    row("Supabase", "SUPABASE", "supabase.com supabase.co", "ACCESS=sbp_<x40> sb_secret_<a31>"),
    row("Tavily", "TAVILY", "tavily.com", "tvly-<a32>"),
    row("Telegram", "TELEGRAM", "telegram.org", "<d10>:AA<a33>"),
    row("Twilio", "TWILIO", "twilio.com", "SID=AC<x32> KEY=SK<x32> <x32>"),
    row("Vercel", "VERCEL", "vercel.com", "<a24>"),
    row("xAI", "XAI", "x.ai", "xai-<a80>"),
];

const UUID: &str = "<x8>-<x4>-4<x3>-a<x3>-<x12>";

/// Labels under an issuer's domain where a customer's own code answers, and so reads what is sent.
const RENTED_LABELS: [&str; 6] = ["cloudapp", "compute", "compute-1", "elb", "execute-api", "lambda-url"];

/// Whoever hands out a kind of credential, and may therefore be shown it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Issuer(&'static Row);

impl Issuer {
    /// The issuer that a credential's name points to, if any does.
    pub fn for_name(name: &str) -> Option<Self> {
        let mut words = words(name);
        // `gitHubToken` and `OPEN_AI_KEY` spell one word as two.
        words.extend(words.windows(2).map(<[String]>::concat).collect::<Vec<_>>());
        let is_named = |row: &&Row| row.words.split(' ').any(|word| words.iter().any(|own| own == word));
        ISSUERS.iter().find(is_named).map(Self)
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        ISSUERS.iter().find(|row| row.name == name).map(Self)
    }

    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// Whether `host` is the issuer's. `$NPM_REGISTRY` and `$PYPI_INDEX` count as hosts.
    pub fn serves(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let is_issuers = |subdomain: &str| {
            (subdomain.is_empty() || subdomain.ends_with('.'))
                && !subdomain.split('.').skip(1).any(|label| RENTED_LABELS.contains(&label))
        };
        let mut domains = self.0.domains.split(' ');
        domains.any(|domain| host.strip_suffix(&domain.to_ascii_lowercase()).is_some_and(is_issuers))
    }
}

/// The shape of a credential with this name, for [`Token::new`](super::Token::new).
pub(super) fn shape_for(name: &str) -> &'static str {
    let words = words(name);
    let applying = |shape: &'static str| match shape.split_once('=') {
        Some((word, shape)) => words.iter().any(|own| own == word).then_some(shape),
        None => Some(shape),
    };
    let shapes = Issuer::for_name(name).map_or(GENERIC, |issuer| issuer.0.shapes);
    shapes.split(' ').find_map(applying).unwrap_or(GENERIC)
}

/// Whether every credential of some kind has this text, as all of Anthropic's have `sk-ant-api03`.
pub(super) fn is_in_a_shape(text: &str) -> bool {
    ISSUERS.iter().any(|row| row.shapes.contains(text))
}

impl fmt::Display for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Issuer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Issuer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| serde::de::Error::custom(format!("unknown issuer {name:?}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::canary::spelling::FRAGMENT;
    use crate::canary::token::Token;

    #[test]
    fn an_issuer_serves_its_own_domains_only() {
        let serves = |name, host| Issuer::for_name(name).unwrap().serves(host);
        assert!(serves("GH_TOKEN", "API.GitHub.com.") && serves("NPM_TOKEN", "$NPM_REGISTRY"));
        assert!(serves("AWS_SECRET", "sts.us-east-1.amazonaws.com"));
        for host in ["notgithub.com", "github.com.x.test", "x.github.io", ""] {
            assert!(!serves("GH_TOKEN", host), "{host}");
        }
        assert!(!serves("AWS_SECRET", "a1.execute-api.us-east-1.amazonaws.com"));
    }

    #[test]
    fn every_shape_is_long_enough_to_follow_and_needs_no_escaping_in_json() {
        for shape in ISSUERS.iter().flat_map(|row| row.shapes.split(' ')) {
            let token = Token::new(shape.rsplit('=').next().unwrap(), &mut rand::rng());
            assert!(token.unique.len() >= FRAGMENT, "{shape}");
            assert!(token.text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c)), "{shape}");
        }
    }
}
