//! The command line. Each subcommand's own flags are in its file.

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{certificates, check, diff, doctor, import, lint, manifests, run, token, webhook};
use crate::local_io::log::{self, WhenFull};

/// Approves the kubelet CSRs that your list of nodes allows, and says why the others wait.
///
/// With no subcommand it makes one pass, as a drop-in for openshift-csr-approver.
#[derive(Parser)]
#[command(
    name = "csr-approver",
    version,
    after_help = "Example:\n  csr-approver run --spec spec.yaml --dry-run"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,

    #[command(flatten)]
    pub drop_in: run::DropIn,

    /// The format of the log on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: log::Format,
}

impl Cli {
    /// Exits on bad flags. The drop-in's are bad beside a subcommand, which would ignore them.
    pub fn from_arguments() -> Self {
        let matches = Self::command().get_matches();
        let drop_in = run::DropIn::group_id();
        let given =
            drop_in.is_some_and(|id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine));
        if given && matches.subcommand().is_some() {
            let message = "--api-endpoint, --config-file and --service-account take no subcommand";
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    /// For the commands that approve or guard. The others write their log directly.
    pub fn log_queue(&self) -> Option<WhenFull> {
        match &self.command {
            Some(Command::Run(args)) if args.watches() => Some(WhenFull::Drop),
            Some(Command::Webhook(_)) => Some(WhenFull::Drop),
            None | Some(Command::Run(_)) => Some(WhenFull::WaitASecond),
            _ => None,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Approve a cluster's CSRs, in one pass or as a controller
    #[command(after_help = "Example:\n  csr-approver run --spec spec.yaml --watch")]
    Run(run::Args),

    /// Print the verdicts for CSRs in files; this needs no cluster
    #[command(after_help = "Example:\n  oc get csr -o yaml | csr-approver check --spec spec.yaml -")]
    Check(check::Args),

    /// Check a spec for mistakes that let one node pose as another
    #[command(after_help = "Example:\n  csr-approver lint --spec spec.yaml")]
    Lint(lint::Args),

    /// Show what an edit of the spec newly allows, and what it withdraws
    #[command(after_help = "Example:\n  git show main:spec.yaml | csr-approver diff - spec.yaml")]
    Diff(diff::Args),

    /// Write a spec from Nodes, Machines, an Ansible inventory, or OpenShift's or Talos' files
    #[command(
        after_help = "Example:\n  oc get nodes -o json | csr-approver import --platform openshift - > spec.yaml"
    )]
    Import(import::Args),

    /// Print the objects that install the approver
    #[command(
        after_help = "Example:\n  csr-approver manifests --spec spec.yaml --image \"$IMAGE\" | oc apply -f -"
    )]
    Manifests(manifests::Args),

    /// Find out why approvals or kubelet certificates fail; this changes nothing
    #[command(after_help = "Example:\n  csr-approver doctor --node worker-07")]
    Doctor(doctor::Args),

    /// Make the credential with which one machine joins, and no other
    #[command(after_help = "Example:\n  csr-approver token worker-07")]
    Token(token::Args),

    /// List the certificates that nodes hold, from the cluster's record
    #[command(after_help = "Example:\n  csr-approver certificates --node worker-07")]
    Certificates(certificates::Args),

    /// Refuse other people's approvals of CSRs that the spec rejects
    #[command(
        after_help = "Example:\n  csr-approver webhook --spec spec.yaml --listen 127.0.0.1:8443 --tls-cert tls.crt --tls-key tls.key"
    )]
    Webhook(webhook::Args),

    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(csr-approver completions bash)")]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}
