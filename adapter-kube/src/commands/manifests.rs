//! `manifests`: the objects that install the approver, from the files in `templates/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use minijinja::{Environment, UndefinedBehavior, context};
use policy_core::Policy;
use policy_core::gate;
use serde::Serialize;

use super::Outcome;
use crate::local_io::input::{Source, decode, load_spec};
use crate::local_io::{log, output};
use crate::net::cluster::names::{DEFAULT_NAMESPACE, NAME, STATIC_POD, account, namespace};
use crate::net::cluster::permissions;

/// `.ci/release` sets this for the command that it publishes.
const PUBLISHED_IMAGE: Option<&str> = option_env!("PUBLISHED_IMAGE");
const FILE_PREFIX: &str = "csr-approver-";
const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";
/// The gate's objects: each one's kind, the end of its name, and its `spec`.
const GUARD: [(&str, &str, &str); 2] = [
    (POLICY, "guard", include_str!("../../deploy/chart/gate/guard.yaml")),
    (BINDING, "guard", include_str!("../../deploy/chart/gate/bindings/guard.yaml")),
];
const ENFORCING: [(&str, &str, &str); 5] = [
    (POLICY, "approvals", include_str!("../../deploy/chart/gate/approvals.yaml")),
    (BINDING, "approvals", include_str!("../../deploy/chart/gate/bindings/approvals.yaml")),
    (POLICY, "bans", include_str!("../../deploy/chart/gate/bans.yaml")),
    (BINDING, "bans", include_str!("../../deploy/chart/gate/bindings/bans.yaml")),
    (BINDING, "bans-system", include_str!("../../deploy/chart/gate/bindings/bans-system.yaml")),
];
/// As whom OpenShift's installer approves the first masters.
const INSTALLER: &str = "system:admin";

#[derive(clap::Args)]
pub struct Args {
    /// The spec, which is your list of nodes, or a file that holds it; - for standard input. A static pod needs none
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,

    /// The approver's image
    #[arg(long, value_parser = image, default_value = PUBLISHED_IMAGE, required = PUBLISHED_IMAGE.is_none())]
    image: String,

    /// The namespace to install into
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = namespace)]
    namespace: String,

    /// Do not print the Namespace; that is the default for kube-*, default and OpenShift's own
    #[arg(long)]
    no_namespace: bool,

    /// How the approver runs
    #[arg(long, default_value = "controller")]
    mode: Mode,

    /// Use the node's network, for a cluster with no CNI yet
    #[arg(long)]
    host_network: bool,

    /// Reach the API server at HOST:PORT instead of through its Service
    #[arg(long, value_name = "ADDR", value_parser = api_server)]
    api_server: Option<(String, u16)>,

    /// Leave out the admission policies that enforce bans and joins, which need Kubernetes 1.30
    #[arg(long)]
    no_gate: bool,

    /// Add the admission webhook, with its certificate from this issuer
    #[arg(long, value_name = "ISSUER")]
    webhook: Option<Issuer>,

    /// With false, let people's approvals through while the webhook is down or cannot read a Node [default: true, but false with --output-dir or --no-gate]
    #[arg(long, value_name = "BOOL", requires = "webhook", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    webhook_fail_closed: Option<bool>,

    /// Have the webhook pass this user's approvals; repeat it for more, or give "" for nobody [default: the cluster's own controllers]
    #[arg(long, value_name = "USER", requires = "webhook", value_parser = user_or_nobody)]
    exempt: Vec<String>,

    /// Let this user approve joins past the gate, and have the webhook pass its approvals; repeat it for more
    #[arg(long, value_name = "USER", value_parser = user)]
    also_exempt: Vec<String>,

    /// Write each object to its own file, for openshift-install's manifests folder
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Issuer {
    Openshift,
    CertManager,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    /// One pass every two minutes
    Cronjob,
    /// A Deployment that watches
    Controller,
    /// One more replica for /etc/kubernetes/manifests, which starts even if the kubelet's certificate has expired
    StaticPod,
}

/// The pods log in the format that this command was given.
pub fn run(args: &Args, log_format: log::Format) -> Result<Outcome> {
    match args.mode {
        Mode::Cronjob => install(args, permissions::Mode::Cronjob, log_format),
        Mode::Controller => install(args, permissions::Mode::Controller, log_format),
        Mode::StaticPod => static_pod(args),
    }?;
    Ok(Outcome::Success)
}

fn static_pod(args: &Args) -> Result<()> {
    for (is_given, problem) in [
        (args.webhook.is_some(), "--webhook; give that flag to the ordinary install"),
        (args.api_server.is_some(), "--api-server; its kubeconfig names the server"),
        (args.output_dir.is_some(), "--output-dir; copy what it prints to /etc/kubernetes/manifests"),
    ] {
        ensure!(!is_given, "--mode static-pod takes no {problem}");
    }
    if args.spec.is_some() {
        tracing::warn!("--spec is not used: a static pod reads the installed spec");
    }
    let values = context! { name => NAME, static_pod => STATIC_POD, image => args.image, ns => args.namespace, gate => !args.no_gate };
    output::print(&templates()?.get_template("static-pod")?.render(values)?)
}

fn install(args: &Args, mode: permissions::Mode, log_format: log::Format) -> Result<()> {
    if args.output_dir.is_some() {
        ensure!(
            args.webhook_fail_closed != Some(true),
            "--webhook-fail-closed would hang the install: the installer's approvals would wait for a pod that waits for a node; apply it afterwards"
        );
        ensure!(
            !matches!(args.webhook, Some(Issuer::CertManager)),
            "--webhook cert-manager would hang the install, which waits until it can create cert-manager's kinds; use --webhook openshift"
        );
    }
    let source = Source::new("--spec", args.spec.as_ref().context("give the spec with --spec FILE")?);
    let (policy, spec) = read_spec(&source)?;
    if !args.no_gate {
        gate::check_size(&policy).with_context(|| source.to_string())?;
        tracing::info!(
            "the gate needs Kubernetes 1.30; if `apply` finds no kind ValidatingAdmissionPolicy, add --no-gate"
        );
    }
    if is_too_large_to_annotate(&spec)? {
        tracing::warn!("a spec of this size needs `apply --server-side`");
    }
    if is_the_clusters(&args.namespace) {
        let label = if args.host_network {
            ", with the label pod-security.kubernetes.io/enforce=privileged"
        } else {
            ""
        };
        tracing::warn!(
            "the Namespace {} is the cluster's own, so it is left out and must exist{label}",
            args.namespace
        );
    }

    let manifests = render(args, mode, log_format, &policy, &spec)?;
    match &args.output_dir {
        Some(dir) => write_files(dir, &manifests).with_context(|| format!("--output-dir {}", dir.display())),
        None => output::print(&manifests),
    }
}

/// The policy, and the text for its ConfigMap.
fn read_spec(source: &Source) -> Result<(Policy, String)> {
    const LIMIT: usize = 1 << 20;
    let too_large = || format!("{source}: a ConfigMap holds at most 1 MiB; use patterns for pools of nodes");
    let file = source.bytes()?;
    // Reading a huge spec takes seconds and gigabytes. A file that holds one may indent it, and hold a copy.
    ensure!(file.len() < 4 * LIMIT, too_large());
    let (policy, bytes) = load_spec(source, &file)?;
    // A ConfigMap's data is UTF-8. Only that keeps its bytes, mark and all, and so its digest.
    let text = str::from_utf8(&bytes).map_or_else(|_| decode(&bytes).into_owned(), String::from);
    ensure!(text.len() < LIMIT, too_large());
    Ok((policy, text))
}

/// A YAML scalar with exactly this text: a block that people can read, where one can hold it.
fn scalar(text: &str) -> Result<String> {
    // YAML would break the line at these, or drop them.
    const ODD: [char; 4] = ['\u{85}', '\u{2028}', '\u{2029}', '\u{feff}'];
    let body = text.strip_suffix('\n').unwrap_or(text);
    if text.contains(ODD) || text.contains('\r') || body.trim_end() != body {
        let escape = |quoted: String, odd: char| quoted.replace(odd, &format!("\\u{:04x}", u32::from(odd)));
        return Ok(ODD.into_iter().fold(serde_json::to_string(text)?, escape));
    }
    // Without the 2, a first line that is indented would set the depth of the whole block.
    let depth = if text.starts_with([' ', '\t', '\n']) { "2" } else { "" };
    let lines =
        body.split('\n').map(|line| if line.is_empty() { "\n".into() } else { format!("\n    {line}") });
    Ok(format!("|{depth}{}{}", if body == text { "-" } else { "" }, lines.collect::<String>()))
}

/// Plain `apply` keeps a copy in an annotation of at most 256 KiB, as JSON with Go's escapes.
fn is_too_large_to_annotate(spec: &str) -> Result<bool> {
    let escapes = spec.matches(['<', '>', '&']).count() * r"u003c".len();
    Ok(serde_json::to_string(spec)?.len() + escapes > 255 << 10)
}

fn is_the_clusters(namespace: &str) -> bool {
    let is_reserved =
        namespace.starts_with("kube-") || (namespace.starts_with("openshift-") && namespace != NAME);
    is_reserved || matches!(namespace, "default" | "openshift")
}

fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_keep_trailing_newline(true);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_template("approver", include_str!("../../templates/approver.yaml.j2"))?;
    templates.add_template("webhook", include_str!("../../templates/webhook.yaml.j2"))?;
    templates.add_template("pod", include_str!("../../templates/pod.yaml.j2"))?;
    templates.add_template("gate", include_str!("../../templates/gate.yaml.j2"))?;
    templates.add_template("static-pod", include_str!("../../templates/static-pod.yaml.j2"))?;
    Ok(templates)
}

fn render(
    args: &Args,
    mode: permissions::Mode,
    log_format: log::Format,
    policy: &Policy,
    spec: &str,
) -> Result<String> {
    let permissions = [permissions::needed(policy, mode), permissions::optional(mode)].concat();
    let rules: Vec<_> =
        permissions.chunk_by(|a, b| (&a.resource, &a.name) == (&b.resource, &b.name)).collect();
    let guard = super::webhook::guard(&args.exempt, &args.also_exempt);
    let mut past_the_gate = args.also_exempt.clone();
    if args.output_dir.is_some() {
        past_the_gate.push(INSTALLER.into());
    }
    Ok(templates()?.get_template("approver")?.render(context! {
        name => NAME,
        spec => scalar(spec)?,
        rules,
        gate => !args.no_gate,
        guard => GUARD,
        enforcing => ENFORCING,
        past_the_gate,
        node_record => include_str!("../../deploy/chart/node-record.yaml"),
        exempt => guard.exempt(),
        our_account => account(&args.namespace),
        only_exempt => args.exempt,
        also_exempt => args.also_exempt,
        image => args.image,
        ns => args.namespace,
        with_namespace => !args.no_namespace && !is_the_clusters(&args.namespace),
        mode => args.mode,
        logs_json => log_format == log::Format::Json,
        host_network => args.host_network,
        api_server => args.api_server,
        webhook => args.webhook,
        fail_closed => args.webhook_fail_closed.unwrap_or(!args.no_gate && args.output_dir.is_none()),
    })?)
}

fn write_files(dir: &Path, manifests: &str) -> Result<()> {
    let named = |(number, object): (usize, &str)| {
        let kind = object.lines().find_map(|line| line.strip_prefix("kind: ")).unwrap_or_default();
        (format!("{FILE_PREFIX}{number:02}-{}.yaml", kind.to_lowercase()), format!("{}\n", object.trim_end()))
    };
    let files: Vec<_> = manifests.split("\n---\n").enumerate().map(named).collect();
    fs::create_dir_all(dir)?;
    for entry in fs::read_dir(dir)? {
        let found = entry?.file_name().to_string_lossy().into_owned();
        let stale = found.starts_with(FILE_PREFIX) && !files.iter().any(|(name, _)| *name == found);
        ensure!(
            !stale,
            "{found} is from a run with other options, and would be applied too; remove {FILE_PREFIX}*"
        );
    }
    files.into_iter().try_for_each(|(name, object)| Ok(fs::write(dir.join(name), object)?))
}

fn image(text: &str) -> Result<String> {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || b"._-/:@[]".contains(&b);
    ensure!(!text.is_empty() && text.bytes().all(allowed), "it is not an image reference");
    Ok(text.into())
}

fn user_or_nobody(text: &str) -> Result<String> {
    if text.is_empty() { Ok(String::new()) } else { user(text) }
}

/// It goes into YAML, into CEL, and into an argument in which the kubelet expands `$(...)`.
/// Source: Kubernetes' `pkg/kubelet/container/helpers.go`.
fn user(text: &str) -> Result<String> {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || b"._-/:@#+=| ".contains(&b);
    ensure!(
        !text.is_empty() && text.bytes().all(allowed),
        "a user here is letters, digits, spaces and ._-/:@#+=|"
    );
    Ok(text.into())
}

fn api_server(text: &str) -> Result<(String, u16)> {
    let address: http::uri::Authority = text.trim_start_matches("https://").parse()?;
    Ok((address.host().trim_matches(['[', ']']).into(), address.port_u16().context("write HOST:PORT")?))
}
