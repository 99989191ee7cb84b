//! `import`: a spec from the places where names and addresses already live.

use std::path::PathBuf;

use anyhow::Result;
use policy_core::tools;
use policy_core::tools::Import;

use super::Outcome;
use crate::local_io::input::Source;
use crate::local_io::output;

#[derive(clap::Args)]
pub struct Args {
    /// Let the listed nodes join: on kubeadm each with its own token, and elsewhere with the platform's shared credential
    #[arg(long)]
    platform: Option<Platform>,

    /// Take this inventory group instead of those known to hold nodes; repeat it or use commas
    #[arg(long = "group", value_name = "NAME", value_delimiter = ',')]
    groups: Vec<String>,

    /// Nodes, Machines, the output of `ansible-inventory --list`, agent-config.yaml,
    /// install-config.yaml, talconfig.yaml, topf.yaml or a plain spec; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Platform {
    Openshift,
    Kubeadm,
    Talos,
}

pub fn run(args: Args) -> Result<Outcome> {
    let import = Import::default().with_groups(args.groups);
    let mut import = match args.platform {
        Some(Platform::Openshift) => import.with_platform(tools::Platform::OpenShift),
        Some(Platform::Kubeadm) => import.with_platform(tools::Platform::Kubeadm),
        Some(Platform::Talos) => import.with_platform(tools::Platform::Talos),
        None => import,
    };
    for path in &args.files {
        Source::objects("file", path).parse(|text| import.add(text))?;
    }
    let (spec, notes) = import.finish()?;
    for note in notes {
        tracing::warn!("{note}");
    }
    output::print(&spec)?;
    Ok(Outcome::Success)
}
