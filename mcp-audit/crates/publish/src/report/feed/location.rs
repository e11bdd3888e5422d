//! Where a feed is read from: a folder, or a URL.

use std::error::Error;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use reqwest::StatusCode;
use tokio::runtime::Runtime;
use url::Url;

use super::INDEX_FILE;
use crate::report::paths::href;

/// The largest file that is read.
const SIZE_LIMIT: usize = 256 << 20;
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// The longest that one download may take.
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub enum Location {
    Folder(PathBuf),
    Web { base: Url, client: reqwest::Client, runtime: Runtime },
}

impl Location {
    /// Takes the feed's folder or URL, or that of its `index.json`.
    pub fn new(text: &str) -> io::Result<Self> {
        let mut base = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            Ok(url) if url.scheme() == "file" => {
                return Ok(Self::folder(&url.to_file_path().unwrap_or(text.into())));
            }
            _ => return Ok(Self::folder(Path::new(text))),
        };
        let folder = base.path().trim_end_matches(INDEX_FILE).trim_end_matches('/').to_owned();
        base.set_path(&format!("{folder}/"));
        let client = reqwest::Client::builder().connect_timeout(CONNECT_LIMIT).timeout(TIME_LIMIT);
        let client = client.user_agent(concat!("mcp-audit/", env!("CARGO_PKG_VERSION"))).build();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self::Web { base, client: client.map_err(io::Error::other)?, runtime })
    }

    fn folder(path: &Path) -> Self {
        Self::Folder(path.parent().filter(|_| path.ends_with(INDEX_FILE)).unwrap_or(path).into())
    }

    /// The path of a folder that holds no feed.
    pub fn plain_folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) if !folder.join(INDEX_FILE).exists() => Some(folder),
            _ => None,
        }
    }

    /// A file of the feed, or nothing if it is not there.
    pub(super) fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let bytes = match self {
            Self::Folder(folder) => match fs::File::open(folder.join(path)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                opened => {
                    let mut bytes = Vec::new();
                    opened?.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
                    Some(bytes)
                }
            },
            Self::Web { base, client, runtime } => {
                let url = base.join(&href(path)).map_err(io::Error::other)?;
                runtime.block_on(download(client, url)).map_err(with_causes)?
            }
        };
        if bytes.as_ref().is_some_and(|bytes| bytes.len() > SIZE_LIMIT) {
            return Err(io::Error::other(format!("it is larger than {} MiB", SIZE_LIMIT >> 20)));
        }
        Ok(bytes)
    }
}

/// Stops just past the size limit.
async fn download(client: &reqwest::Client, url: Url) -> reqwest::Result<Option<Vec<u8>>> {
    let response = client.get(url).send().await?;
    if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::GONE) {
        return Ok(None);
    }
    let mut response = response.error_for_status()?;
    let mut bytes = Vec::new();
    while bytes.len() <= SIZE_LIMIT
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

/// reqwest's own message stops before the cause. Its URL may hold a password.
fn with_causes(error: reqwest::Error) -> io::Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    io::Error::other(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Web { base, .. } => write!(f, "{}{}", base.origin().ascii_serialization(), base.path()),
        }
    }
}
