//! Which runtime a sandbox uses, and what its root is made of.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use mcp_audit_model::choices::RuntimeChoice;
use mcp_audit_model::program::Language;
use mcp_audit_model::sync::lock;
use tokio::runtime::Handle;

use super::docker::{Engine, Image, ImageRole};
use super::lease::Lease;
use super::python;
use super::toolchain::{SYSTEM_PATH, Toolchain};

/// What a container's root is made of.
pub enum Base {
    Host(Toolchain),
    Image {
        engine: Engine,
        image: Box<Image>,
        role: ImageRole,
    },
    /// An image's files in a folder, for the embedded runtime.
    Unpacked {
        image: Box<Image>,
        root: PathBuf,
    },
}

impl Base {
    pub(crate) fn image(&self) -> Option<&Image> {
        match self {
            Self::Host(_) => None,
            Self::Image { image, .. } | Self::Unpacked { image, .. } => Some(image),
        }
    }

    /// Differs when packages installed on one might not run on the other.
    pub fn identity(&self) -> &str {
        match self {
            Self::Host(toolchain) => &toolchain.version,
            Self::Image { image, .. } | Self::Unpacked { image, .. } => &image.id,
        }
    }

    pub(super) fn environment(&self) -> BTreeMap<String, String> {
        let mut env = match self {
            Self::Host(toolchain) => toolchain.env.clone(),
            Self::Image { image, .. } | Self::Unpacked { image, .. } => image.env.clone(),
        };
        env.entry("PATH".into()).or_insert(SYSTEM_PATH.into());
        env
    }
}

type Once<T> = OnceLock<Result<T, String>>;

/// Works a thing out when it is first needed, and remembers a failure too.
fn once<T: Clone>(cell: &Once<T>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    cell.get_or_init(|| work().map_err(|error| format!("{error:#}"))).clone().map_err(|cause| anyhow!(cause))
}

/// The sandboxes of one run.
pub struct Runtimes {
    pub(super) lease: Lease,
    choice: RuntimeChoice,
    image: Option<String>,
    tokio: Handle,
    engine: Once<Engine>,
    node: Once<Arc<Base>>,
    python: Once<Arc<Base>>,
    /// By version.
    other_pythons: Mutex<BTreeMap<String, Once<Arc<Base>>>>,
}

impl Runtimes {
    /// `image` replaces the default image of every language.
    pub fn new(choice: RuntimeChoice, image: Option<String>, tokio: &Handle) -> Result<Self> {
        ensure!(
            image.is_none() || choice != RuntimeChoice::Embedded,
            "--image needs Docker, and the embedded runtime uses no image; drop one of the two"
        );
        let (engine, node, python, other_pythons) = Default::default();
        Ok(Self {
            lease: Lease::take(tokio)?,
            choice,
            image,
            tokio: tokio.clone(),
            engine,
            node,
            python,
            other_pythons,
        })
    }

    /// The base for servers in a language. The first call says which it is.
    pub fn for_language(&self, language: Language, say: &dyn Fn(&str)) -> Result<Arc<Base>> {
        let cell = if language == Language::Node { &self.node } else { &self.python };
        once(cell, || self.choose(language, say).map(Arc::new))
    }

    /// The base for a package that the usual Python is too old for. `version` is such as `3.13`.
    pub(crate) fn for_python(&self, version: &str, say: &dyn Fn(&str)) -> Result<Arc<Base>> {
        ensure!(self.image.is_none(), "--image chooses its Python");
        let make = || match *self.for_language(Language::Python, say)? {
            Base::Image { .. } | Base::Unpacked { .. } => {
                self.docker(&format!("astral/uv:python{version}-bookworm"), ImageRole::Toolchain)
            }
            Base::Host(_) => Toolchain::with_python(&python::find_or_fetch(version, say)?.to_string_lossy())
                .map(Base::Host),
        };
        once(lock(&self.other_pythons).entry(version.into()).or_default(), || make().map(Arc::new))
    }

    /// The base for a server that is itself an image, in Docker. Under `--runtime embedded` the engine pulls nothing.
    pub fn for_image(&self, name: &str) -> Result<Arc<Base>> {
        let may_pull = self.choice != RuntimeChoice::Embedded;
        ensure!(may_pull || self.engine()?.has_image(name), "the Docker engine has no image {name}");
        self.docker(name, ImageRole::Server).context("Docker cannot supply the image").map(Arc::new)
    }

    /// An engine's own image may differ from the registry's of that name, so none stands in for it.
    pub(crate) fn must_use_docker(&self, image: &str) -> bool {
        self.choice == RuntimeChoice::Docker || self.engine().is_ok_and(|engine| !engine.lacks_image(image))
    }

    fn choose(&self, language: Language, say: &dyn Fn(&str)) -> Result<Base> {
        let name = self.image.as_deref().unwrap_or(language.default_image());
        let mut why = String::new();
        if self.choice != RuntimeChoice::Embedded {
            if self.engine().is_ok_and(|engine| !engine.has_image(name)) {
                say(&format!("Pulling {name}"));
            }
            match self.docker(name, ImageRole::Toolchain) {
                Ok(base) => {
                    say(&format!("Runtime: Docker, with {name}"));
                    return Ok(base);
                }
                Err(error) if self.choice == RuntimeChoice::Auto && self.image.is_none() => {
                    why = format!(" ({error})")
                }
                Err(error) => return Err(anyhow!("{error:#}; or use --runtime embedded")),
            }
        }
        let toolchain = Toolchain::find(language)?;
        say(&format!("Runtime: embedded, with this machine's {}{why}", toolchain.version));
        Ok(Base::Host(toolchain))
    }

    fn engine(&self) -> Result<Engine> {
        once(&self.engine, || {
            let engine = Engine::connect(&self.tokio)?;
            self.lease.note_engine(&engine.socket)?;
            Ok(engine)
        })
    }

    fn docker(&self, name: &str, role: ImageRole) -> Result<Base> {
        let engine = self.engine()?;
        Ok(Base::Image { image: Box::new(engine.image(name)?), engine, role })
    }
}
