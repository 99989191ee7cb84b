//! `certificates`: what the cluster's NodeRecords hold.

mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use policy_core::record::{Holding, NodeName, Question, Record, RecordedCertificate, Time};
use policy_core::text::timestamp;
use serde_json::{Value, json};

use super::Outcome;
use crate::local_io::errors::status_code;
use crate::local_io::output::{self, DAY, Format};
use crate::net::cluster::{Cluster, Connect, NodeRecord, Object, Query};

#[derive(clap::Args)]
pub struct Args {
    /// Only this node's
    #[arg(long, value_name = "NAME", value_parser = |name: &str| anyhow::Ok(NodeName::new(name)))]
    node: Option<NodeName>,

    /// Those that were valid at any moment since this day or time, such as 2027-01-01, with who approved them
    #[arg(long, value_name = "TIME", value_parser = time, conflicts_with = "expiring")]
    since: Option<Time>,

    /// All about the one with this serial, as `openssl x509 -noout -serial` prints it
    #[arg(long, value_name = "HEX", value_parser = serial)]
    serial: Option<String>,

    /// Those that have expired or will within this many days, and that no later one has replaced
    #[arg(long, value_name = "DAYS")]
    expiring: Option<u32>,

    /// A table, or one JSON object
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    connect: Connect,
}

/// A day starts at midnight in UTC.
fn time(text: &str) -> Result<Time> {
    Time::try_from(format!("{text}T00:00:00Z"))
        .or_else(|_| Time::try_from(text.to_owned()))
        .map_err(|error| anyhow!(error))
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

/// What the cluster holds, of all nodes or of the one that was asked for.
struct Found {
    now: SystemTime,
    /// When the oldest of these records was created, or else the oldest of all. With no record at all, it has not begun.
    began: Option<SystemTime>,
    /// Each with the time of its creation.
    records: Vec<(Record, SystemTime)>,
    unreadable: usize,
    nodes: BTreeSet<String>,
}

type Row<'a> = (&'a str, &'a RecordedCertificate);

pub async fn run(args: Args) -> Result<Outcome> {
    let cluster = Cluster::connect(args.connect.credentials()?).await?;
    let found = match read(&cluster, args.node.as_ref()).await {
        Err(error) if status_code(&error) == Some(404) => bail!(
            "this cluster has no record, so it cannot say which certificates there are; install or upgrade csr-approver, or search its log for `issued`"
        ),
        found => found?,
    };
    let expiring = args.expiring.map(|days| Duration::from_secs(u64::from(days) * DAY));
    let question = Question { serial: args.serial, since: args.since, expiring };
    let mut rows: Vec<Row> = Vec::new();
    for (record, _) in &found.records {
        let answer = record.answer(&question, found.now, found.nodes.contains(record.node()));
        rows.extend(answer.into_iter().map(|certificate| (record.node(), certificate)));
    }
    if args.output == Format::Json {
        found
            .records
            .iter()
            .filter_map(|(record, _)| text::left_out(record))
            .for_each(|line| tracing::warn!("{line}"));
        let complete_since: BTreeMap<_, _> =
            found.records.iter().map(|(record, created)| (record.node(), timestamp(*created))).collect();
        output::print_json(&json!({
            "since": timestamp(found.began.unwrap_or(found.now)),
            "complete_since": complete_since,
            "certificates": rows.into_iter().map(as_json).collect::<Vec<_>>(),
            "unrecorded": found.unrecorded(),
        }))?;
    } else {
        let holding = match args.node {
            Some(_) => {
                Some(found.holding(cluster.serves_openshift().await.unwrap_or(false), cluster.agreed_now()))
            }
            None => None,
        };
        output::print(&(text::answer(&question, &rows, found.now) + &text::limits(&found, holding)?))?;
    }
    Ok(if found.unreadable == 0 { Outcome::Success } else { Outcome::Failure })
}

async fn read(cluster: &Cluster, name: Option<&NodeName>) -> Result<Found> {
    let mut objects =
        name.map_or_else(|| cluster.all_records(), |name| cluster.records_of(std::slice::from_ref(name)));
    let (mut records, mut unreadable) = (BTreeMap::new(), BTreeSet::new());
    while let Some(object) = objects.try_next().await? {
        match object.read() {
            Ok(record) if name.is_none_or(|name| name.may_be(record.node())) => {
                records.insert(record.node().to_owned(), (record, object.created()));
            }
            Err(error) if name.is_none_or(|name| may_be_of(name, &object)) => {
                unreadable.insert(error.to_string());
            }
            _ => {}
        }
    }
    unreadable.iter().for_each(|error| tracing::error!("{error}"));
    let mut nodes =
        nodes(cluster, name, records.keys()).await.context("cannot tell which Nodes have no record")?;
    // A whole name wins over a first label.
    if let Some(name) = name.filter(|name| records.keys().chain(&nodes).any(|node| name.is(node))) {
        records.retain(|node, _| name.is(node));
        nodes.retain(|node| name.is(node));
    }
    let began = match records.values().map(|(_, created)| *created).min() {
        None => cluster.record_began().await?,
        oldest => oldest,
    };
    Ok(Found {
        now: cluster.now(),
        began,
        records: records.into_values().collect(),
        unreadable: unreadable.len(),
        nodes,
    })
}

/// A record that is named by a digest may be anybody's.
fn may_be_of(name: &NodeName, object: &NodeRecord) -> bool {
    name.may_be(&object.name_any()) || object.name_any().starts_with("sha256-")
}

/// The Nodes that the name may mean. If a record has that whole name, one read is enough.
async fn nodes(
    cluster: &Cluster,
    name: Option<&NodeName>,
    mut recorded: impl Iterator<Item = &String>,
) -> Result<BTreeSet<String>> {
    let query = match name {
        Some(name) if recorded.any(|node| name.is(node)) => name.of_a_node().map(Query::named),
        _ => Some(Query::default()),
    };
    let Some(query) = query else { return Ok(BTreeSet::new()) };
    let mut all: BTreeSet<_> =
        cluster.list::<Object<Node>>(query).map_ok(|node| node.name_any()).try_collect().await?;
    all.retain(|node| name.is_none_or(|name| name.may_be(node)));
    Ok(all)
}

impl Found {
    /// The Nodes that have no valid certificate in the record.
    fn unrecorded(&self) -> BTreeSet<&str> {
        let mut nodes: BTreeSet<_> = self.nodes.iter().map(String::as_str).collect();
        for (record, _) in self.records.iter().filter(|(record, _)| record.last_expiry().get() >= self.now) {
            nodes.remove(record.node());
        }
        nodes
    }

    fn holding(&self, is_openshift: bool, now: SystemTime) -> Holding {
        let of = |record, began| Holding::of(record, began, is_openshift, now);
        let recorded = self.records.iter().map(|(record, created)| of(Some(record), Some(*created))).max();
        if self.unreadable > 0 { of(None, None) } else { recorded.unwrap_or(of(None, self.began)) }
    }
}

fn as_json((node, it): Row) -> Value {
    json!({
        "node": node, "kind": it.kind, "serial": it.serial, "issuer": it.issuer, "not_before": it.not_before, "not_after": it.not_after,
        "key_sha256": it.key_sha256, "sans": it.sans, "requester": it.requester, "csr": it.csr, "uid": it.uid,
        "approved_by": it.approved_by, "spec_sha256": it.spec_sha256,
    })
}
