//! `certificates`: what the cluster's NodeRecords hold.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResourceExt, ResourceExt};
use policy_core::record::{MAX_OF_A_KIND, Record, RecordedCertificate};
use policy_core::text::timestamp;
use policy_core::{Kind, escape};
use serde_json::{Value, json};

use super::Outcome;
use crate::local_io::errors::status_code;
use crate::local_io::output::{self, DAY, Format, span};
use crate::net::cluster::{Cluster, Connect, NodeRecord, Object, Query};

#[derive(clap::Args)]
pub struct Args {
    /// Only this node's
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// Only the one with this serial, as `openssl x509 -noout -serial` prints it
    #[arg(long, value_name = "HEX", value_parser = serial)]
    serial: Option<String>,

    /// Only those that expire within this many days, and that no later one has replaced
    #[arg(long, value_name = "DAYS")]
    expiring: Option<u32>,

    /// A table, or one JSON object
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    connect: Connect,
}

fn serial(text: &str) -> Result<String> {
    let text = text.to_lowercase().replace([':', ' ', '\n', '\r'], "");
    let digits = text.trim_start_matches("serial=").trim_start_matches("0x");
    ensure!(
        !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_hexdigit()),
        "a serial is hexadecimal digits"
    );
    Ok(format!("{:0>1}", digits.trim_start_matches('0')))
}

/// What the cluster holds.
struct Found {
    now: SystemTime,
    since: SystemTime,
    records: Vec<Record>,
    unreadable: usize,
    /// The Nodes that have no certificate in the record.
    unrecorded: BTreeSet<String>,
}

pub async fn run(args: Args) -> Result<Outcome> {
    let mut found = read(&Cluster::connect(args.connect.clone().credentials()?).await?).await?;
    if let Some(node) = &args.node {
        let node = escape(node);
        // An admin may well give the short name.
        let is_known = found.records.iter().any(|record| record.node() == node);
        let fits = |name: &str| name == node || (!is_known && name.split('.').next() == Some(&node));
        found.records.retain(|record| fits(record.node()));
    }
    let mut rows = Vec::new();
    for record in &found.records {
        let wanted = record
            .certificates()
            .iter()
            .filter(|certificate| is_wanted(&args, record, certificate, found.now));
        rows.extend(wanted.map(|certificate| (record.node(), certificate)));
    }
    match args.output {
        Format::Json => {
            for line in found.records.iter().filter_map(left_out) {
                tracing::warn!("{line}");
            }
            let certificates: Vec<_> = rows.into_iter().map(as_json).collect();
            output::print_json(
                &json!({"since": timestamp(found.since), "certificates": certificates, "unrecorded": found.unrecorded}),
            )?;
        }
        Format::Text => output::print(&(table(&rows, found.now) + &limits(&found, args.node.as_deref())?))?,
    }
    Ok(if found.unreadable == 0 { Outcome::Success } else { Outcome::Failure })
}

async fn read(cluster: &Cluster) -> Result<Found> {
    let objects = match cluster.list_all::<NodeRecord>(Query::default()).await {
        Err(error) if status_code(&error) == Some(404) => {
            bail!(
                "this cluster has no record, so it cannot say which certificates there are; install or upgrade csr-approver, or search its log for `issued`"
            )
        }
        objects => objects?,
    };
    // Whoever may not read the definition gets the oldest record's time, which is later.
    let definition =
        cluster.get::<CustomResourceDefinition>(None, NodeRecord::crd_name()).await.ok().flatten();
    let times = objects
        .iter()
        .map(ResourceExt::creation_timestamp)
        .chain(definition.map(|found| found.creation_timestamp()));
    let now = cluster.now();
    let since = times.flatten().min().map_or(now, |time| time.0.into());

    let nodes = cluster.list::<Object<Node>>(Query::default()).map_ok(|node| node.name_any());
    let unrecorded = nodes.try_collect().await.context("cannot tell which Nodes have no record")?;
    let mut found = Found { now, since, records: Vec::new(), unreadable: 0, unrecorded };
    for object in objects {
        match object.read() {
            Ok(record) => found.records.extend(record.unexpired(now)),
            Err(error) => {
                tracing::error!("{error}");
                found.unreadable += 1;
            }
        }
    }
    for record in found.records.iter().filter(|record| !record.certificates().is_empty()) {
        found.unrecorded.remove(record.node());
    }
    Ok(found)
}

fn is_wanted(args: &Args, record: &Record, certificate: &RecordedCertificate, now: SystemTime) -> bool {
    let expires_within =
        |days| certificate.not_after.get() <= now + Duration::from_secs(u64::from(days) * DAY);
    args.serial.as_ref().is_none_or(|serial| *serial == certificate.serial)
        && args.expiring.is_none_or(|days| expires_within(days) && !record.has_replaced(certificate))
}

fn as_json((node, certificate): (&str, &RecordedCertificate)) -> Value {
    let RecordedCertificate {
        kind,
        not_after,
        issuer,
        serial,
        not_before,
        key_sha256,
        sans,
        requester,
        csr,
        uid,
    } = certificate;
    json!({
        "node": node, "kind": kind, "serial": serial, "issuer": issuer, "not_before": not_before, "not_after": not_after,
        "key_sha256": key_sha256, "sans": sans, "requester": requester, "csr": csr, "uid": uid,
    })
}

fn table(rows: &[(&str, &RecordedCertificate)], now: SystemTime) -> String {
    if rows.is_empty() {
        return "The record has no such certificate.\n".into();
    }
    let cells = |&(node, certificate): &(&str, &RecordedCertificate)| {
        let RecordedCertificate { kind, not_after, serial, requester, issuer, .. } = certificate;
        let (expires, left) =
            (timestamp(not_after.get()), span(not_after.get().duration_since(now).unwrap_or_default()));
        [node, kind.map_or("-", |kind| Kind::from(kind).as_str()), &expires, &left, serial, requester, issuer]
            .map(escape)
    };
    let heading = ["NODE", "KIND", "EXPIRES", "IN", "SERIAL", "REQUESTER", "ISSUER"].map(String::from);
    let lines: Vec<_> = [heading].into_iter().chain(rows.iter().map(cells)).collect();
    output::aligned(&lines).concat()
}

fn left_out(record: &Record) -> Option<String> {
    let (node, left_out) = (escape(record.node()), record.left_out()?);
    Some(format!(
        "{node} got about {} more certificates, which are only in the log: a record keeps {MAX_OF_A_KIND} of a kind. None expires after {}.",
        left_out.count,
        timestamp(left_out.until.get())
    ))
}

/// What the table cannot show.
fn limits(found: &Found, node: Option<&str>) -> Result<String> {
    const MAX_NAMED: usize = 20;
    let mut text = String::from("\n");
    for record in &found.records {
        if node.is_some() {
            writeln!(
                text,
                "The last recorded certificate of {} expires at {}.",
                escape(record.node()),
                timestamp(record.last_expiry().get())
            )?;
        }
        text.extend(left_out(record).map(|line| line + "\n"));
    }
    let unrecorded: Vec<_> =
        found.unrecorded.iter().filter(|name| node.is_none_or(|node| node == *name)).collect();
    if !unrecorded.is_empty() {
        let names: Vec<_> = unrecorded.iter().take(MAX_NAMED).map(|name| name.as_str()).collect();
        let more = if names.len() < unrecorded.len() { ", and more; -o json has them all" } else { "" };
        writeln!(
            text,
            "These Nodes have no certificate in the record, so theirs may be older than it: {}{more}.",
            names.join(", ")
        )?;
    }
    if found.unreadable > 0 {
        writeln!(text, "{} records could not be read, so this answer is incomplete.", found.unreadable)?;
    }
    writeln!(
        text,
        "The record began at {}. It lacks older certificates, and may lack some if the approver was down for over an hour.",
        timestamp(found.since)
    )?;
    Ok(text)
}
