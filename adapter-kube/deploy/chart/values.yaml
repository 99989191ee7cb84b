# The list of nodes, as text: --set-file spec=spec.yaml
spec: ""

# Before an upgrade, a Job checks that the approver accepts the spec. Turn it off if no pod can start.
specCheck:
  enabled: true

# What the approver may approve, besides serving certificates. Either one also lets it read Nodes.
rbac:
  # If unset, it is true when the spec renews or bootstraps.
  clientCertificates:
  # This permission is close to cluster-admin. If the spec lists an agent, set it to true or false.
  agents:

# Has the API server refuse a banned node's writes, and joins that the spec does not allow.
gate:
  # If unset, it is true from Kubernetes 1.30.
  enabled:

image:
  repository: ""
  # The default is the chart's version. Put quotes around a tag of digits.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replicas need no leader election. With hostNetwork, a node takes only one.
replicas: 1
# For example [--log-format=json].
extraArgs: []
# For a cluster with no CNI yet. The namespace must allow the `privileged` level.
hostNetwork: false
# Goes around the `kubernetes` Service, which may need the CNI.
apiServer:
  host: ""
  port: 6443

# These apply to the webhook's pods too.
resources:
  requests: {cpu: 10m, memory: 32Mi}
nodeSelector:
  kubernetes.io/os: linux
# With hostNetwork, the approver also tolerates a node that is not ready.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/master, operator: Exists}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
# The approver prefers the control plane, unless you give a preferred nodeAffinity of your own.
affinity: {}
# These replace the spreading over nodes. One with no labelSelector gets its own pods'.
topologySpreadConstraints: []
priorityClassName: system-cluster-critical
# These two are merged over settings that meet the `restricted` Pod Security level.
podSecurityContext: {}
securityContext: {}
dnsPolicy: ""
# More environment variables, as in a container: [{name: NO_PROXY, value: .cluster.local}].
env: []
podLabels: {}
podAnnotations: {}
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# On every object.
labels: {}
annotations: {}

metrics:
  # With hostNetwork, metrics are on the node's loopback unless there is this Service.
  service:
    enabled: false
  # These two need the Prometheus Operator. The first brings the Service with it.
  serviceMonitor:
    enabled: false
    # For example 30s. The default is Prometheus' own.
    interval: ""
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}

# Refuses other people's approvals of what the spec rejects.
webhook:
  enabled: false
  # Where its certificate comes from: openshift, cert-manager, or secret. For the last, make the TLS
  # Secret openshift-csr-approver-webhook for that Service's name, and give its CA as caBundle.
  issuer: cert-manager
  caBundle: ""
  replicas: 2
  # Refuse people's approvals while it is down or cannot read a Node. If unset, it is true from
  # Kubernetes 1.28, unless gate.enabled is false.
  failClosed:
  # Users whose approvals pass, except for a banned node. If unset, the cluster's own controllers.
  exempt:
  # More such users. They may also approve joins past the gate, with or without the webhook.
  alsoExempt: []
  # For example [--warn-only].
  extraArgs: []
