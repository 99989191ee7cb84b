//! Where the server's address and the credentials come from.

use std::env;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use policy_core::watch::Certificate;
use secrecy::ExposeSecret;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::local_io::input::Source;

const IN_CLUSTER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connect {
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The context in the kubeconfig
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub enum Credentials {
    Kubeconfig {
        setting: &'static str,
        paths: Vec<PathBuf>,
        context: Option<String>,
    },
    /// A directory with `token` and `ca.crt`.
    ServiceAccount {
        setting: &'static str,
        endpoint: String,
        dir: PathBuf,
    },
}

impl Connect {
    /// Looks where kubectl does, in the same order.
    pub fn credentials(self) -> Result<Credentials> {
        let context = self.context;
        let listed = env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let at_home = env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
        let (setting, paths) = match (self.kubeconfig, listed, at_home) {
            (Some(path), ..) => ("--kubeconfig", vec![path]),
            (None, Some(listed), _) => {
                // Like kubectl, ignore missing files, but not if that leaves none.
                let (found, missing): (Vec<_>, _) = env::split_paths(&listed).partition(|path| path.exists());
                ("KUBECONFIG", if found.is_empty() { missing } else { found })
            }
            (None, None, Some(path)) => ("the default kubeconfig", vec![path]),
            (None, None, None) => {
                ensure!(
                    context.is_none(),
                    "--context needs a kubeconfig: give --kubeconfig or set KUBECONFIG"
                );
                return in_cluster();
            }
        };
        Ok(Credentials::Kubeconfig { setting, paths, context })
    }
}

fn in_cluster() -> Result<Credentials> {
    let (Ok(host), Ok(port)) = (env::var("KUBERNETES_SERVICE_HOST"), env::var("KUBERNETES_SERVICE_PORT"))
    else {
        bail!("there is no cluster to connect to: give --kubeconfig, set KUBECONFIG, or run in a pod");
    };
    // `Config::incluster` also wants a file `namespace`, which our pods do not mount.
    let endpoint = if host.contains(':') {
        format!("https://[{host}]:{port}")
    } else {
        format!("https://{host}:{port}")
    };
    Ok(Credentials::ServiceAccount { setting: "the pod's service account", endpoint, dir: IN_CLUSTER.into() })
}

impl Credentials {
    /// Reads every file afresh.
    pub(super) async fn config(&self) -> Result<Config> {
        match self {
            Self::ServiceAccount { setting, endpoint, dir } => {
                let url = endpoint.parse().ok().filter(|url: &http::Uri| url.scheme().is_some());
                let mut config =
                    Config::new(url.with_context(|| format!("--api-endpoint {endpoint}: it is not a URL"))?);
                config.auth_info.token = Some(token(&Source::new(setting, dir.join("token")))?.into());
                config.root_cert = Some(ca_bundle(&Source::new(setting, dir.join("ca.crt")))?);
                Ok(config)
            }
            Self::Kubeconfig { setting, paths, context } => {
                let mut merged = Kubeconfig::default();
                for path in paths {
                    merged = merged.merge(read_kubeconfig(setting, path)?)?;
                }
                from_kubeconfig(merged, context.clone()).await.with_context(|| self.to_string())
            }
        }
    }
}

impl std::fmt::Display for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::ServiceAccount { setting, dir, .. } => write!(f, "{setting} {}", dir.display()),
            Self::Kubeconfig { setting, paths, .. } => {
                write!(f, "{setting} {}", env::join_paths(paths).unwrap_or_default().display())
            }
        }
    }
}

fn read_kubeconfig(setting: &str, path: &Path) -> Result<Kubeconfig> {
    let source = Source::new(setting, path);
    // kube takes an empty file for an empty kubeconfig. A pipe can be read only once, by kube.
    if !path.exists() || path.is_file() {
        source.bytes()?;
    }
    // After its first line the error quotes the file, which holds secrets.
    Kubeconfig::read_from(path)
        .map_err(|error| anyhow!("{source}: {}", error.to_string().lines().next().unwrap_or_default()))
}

async fn from_kubeconfig(mut kubeconfig: Kubeconfig, context: Option<String>) -> Result<Config> {
    unwrap_base64(&mut kubeconfig);
    let name = context
        .as_ref()
        .or(kubeconfig.current_context.as_ref())
        .context("it has no current-context; give --context")?;
    let chosen =
        kubeconfig.contexts.iter().find(|named| named.name == *name).and_then(|named| named.context.as_ref());
    let chosen = chosen.with_context(|| format!("it has no context {name}"))?;
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|named| named.name == chosen.cluster)
        .and_then(|n| n.cluster.as_ref());
    if let Some(cluster) = cluster
        && let (Some(path), None) = (&cluster.certificate_authority, &cluster.certificate_authority_data)
    {
        ca_bundle(&Source::new("certificate-authority", path))?;
    }

    let proxy_url = cluster.and_then(|cluster| cluster.proxy_url.clone()).filter(|url| !url.is_empty());
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
    ensure!(
        config.root_cert.as_ref().is_none_or(|ca| !ca.is_empty()),
        "certificate-authority-data holds no certificate"
    );
    let server = &config.cluster_url;
    ensure!(
        server.scheme().is_some() && server.host().is_some(),
        "the server {server} needs https:// in front"
    );
    // As for kubectl, NO_PROXY does not switch off a proxy that the kubeconfig names.
    if let Some(url) = proxy_url {
        config.proxy_url = Some(url.parse()?);
    } else if is_reached_directly(server) {
        config.proxy_url = None;
    }
    let user = &mut config.auth_info;
    // kube would send a file's final newline as part of the token.
    if let Some(path) = user.token_file.take() {
        user.token = Some(token(&Source::new("tokenFile", path))?.into());
    }
    for (setting, path, inline) in [
        ("client-certificate", &user.client_certificate, user.client_certificate_data.is_some()),
        ("client-key", &user.client_key, user.client_key_data.is_some()),
    ] {
        if let (Some(path), false) = (path, inline) {
            Source::new(setting, path).bytes()?;
        }
    }
    Ok(config)
}

/// The certificate that this configuration signs in with, unless a plugin supplies that.
pub(super) fn client_certificate(config: &Config) -> Option<Certificate> {
    let pem = match &config.auth_info.client_certificate_data {
        Some(data) => base64::prelude::BASE64_STANDARD.decode(data).ok()?,
        None => std::fs::read(config.auth_info.client_certificate.as_ref()?).ok()?,
    };
    Certificate::from_der(&CertificateDer::from_pem_slice(&pem).ok()?).ok()
}

/// `base64` and YAML blocks break lines, which kubectl ignores.
fn unwrap_base64(kubeconfig: &mut Kubeconfig) {
    let join = |text: &str| text.replace(['\r', '\n'], "");
    let authorities = kubeconfig
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut()?.certificate_authority_data.as_mut());
    authorities.for_each(|data| *data = join(data));
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        user.client_certificate_data = user.client_certificate_data.as_deref().map(join);
        user.client_key_data = user.client_key_data.as_ref().map(|key| join(key.expose_secret()).into());
    }
}

/// As for kubectl, the environment's proxy is never for loopback, and a domain covers its hosts.
fn is_reached_directly(server: &http::Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        || Matcher::from_env().intercept(server).is_none()
}

fn token(source: &Source) -> Result<String> {
    source.parse(|text| {
        ensure!(text.trim().bytes().all(|byte| byte.is_ascii_graphic()), "it is not a token");
        Ok(text.trim().to_owned())
    })
}

fn ca_bundle(source: &Source) -> Result<Vec<Vec<u8>>> {
    source.parse(|text| {
        let bundle = CertificateDer::pem_slice_iter(text.as_bytes()).map(|der| der.map(|der| der.to_vec()));
        let bundle: Vec<_> = bundle.collect::<Result<_, _>>()?;
        ensure!(!bundle.is_empty(), "it holds no PEM certificate");
        Ok(bundle)
    })
}
