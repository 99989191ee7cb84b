//! The server's certificate, which is renewed under it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::local_io::errors::describe;
use crate::local_io::input::{Source, decode};
use crate::local_io::watched_file::Watched;

pub struct Tls {
    certificate: Watched,
    key: Watched,
    in_use: watch::Sender<TlsAcceptor>,
}

impl Tls {
    pub fn open(certificate: Source, key: Source) -> Result<Self> {
        let (certificate, key) = (Watched::open(certificate)?, Watched::open(key)?);
        Ok(Self { in_use: watch::Sender::new(acceptor(&certificate, &key)?), certificate, key })
    }

    pub fn acceptor(&self) -> watch::Receiver<TlsAcceptor> {
        self.in_use.subscribe()
    }

    pub async fn follow(self) -> Infallible {
        let Self { mut certificate, mut key, in_use } = self;
        loop {
            tokio::select! {
                () = certificate.changed() => {}
                () = key.changed() => {}
            }
            // The two change together, but are not noticed together.
            let both = async { tokio::join!(certificate.changed(), key.changed()) };
            let _ = timeout(Duration::from_secs(1), both).await;
            match acceptor(&certificate, &key) {
                Ok(acceptor) => {
                    in_use.send_replace(acceptor);
                    tracing::info!("certificate reloaded");
                }
                Err(error) => tracing::error!("the last good certificate stays in use: {}", describe(&error)),
            }
        }
    }
}

fn acceptor(certificate: &Watched, key: &Watched) -> Result<TlsAcceptor> {
    let chain =
        CertificateDer::pem_slice_iter(decode(certificate.bytes()?).as_bytes()).collect::<Result<_, _>>();
    let chain = chain.with_context(|| certificate.source.to_string())?;
    let private = PrivateKeyDer::from_pem_slice(decode(key.bytes()?).as_bytes())
        .with_context(|| key.source.to_string())?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what kube's client uses")]
    let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
    let config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, private);
    Ok(Arc::new(config.with_context(|| format!("{} with {}", certificate.source, key.source))?).into())
}
