# Refuses the writes of a banned node and of its agents. Its two bindings say which writes it sees.
# Never use Fail here: an error about the parameters would then refuse every write in the cluster.
failurePolicy: Ignore
paramKind: {apiVersion: v1, kind: Namespace}
matchConstraints:
  # These defaults are written out, or a later server-side apply would conflict with them.
  matchPolicy: Equivalent
  # It matches every namespace. Without it, nobody can delete what is left in a namespace that has vanished.
  namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}]}
  objectSelector: {}
  resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: "*"}
matchConditions:
  - name: a-banned-node-writes-or-a-probe
    expression: >-
      (request.userInfo.username.matches('^system:(node|ovn-node|multus|wicd-node):.')
      ? [request.userInfo.username.split(':', 3)[2].lowerAscii()].exists(node,
      params.metadata.?annotations[?'csr-approver/banned-first-labels'].orValue('').contains(' ' + node.split('.')[0] + ' ') ||
      params.metadata.?annotations[?'csr-approver/banned'].orValue('').contains(' ' + (node + ' ').replace('. ', ' ')))
      : request.dryRun && request.resource.resource == 'namespaces' && request.name == params.metadata.name &&
      object.metadata.?annotations[?'csr-approver/probe'].orValue('') == 'bans') &&
      !has(params.metadata.deletionTimestamp) &&
      authorizer.serviceAccount(params.metadata.name, 'openshift-csr-approver').group('').resource('namespaces')
      .namespace(params.metadata.name).name(params.metadata.name).check('patch').allowed()
validations:
  - expression: "false"
    reason: Forbidden
    messageExpression: >-
      request.userInfo.username.matches('^system:(node|ovn-node|multus|wicd-node):.')
      ? 'csr-approver has banned this node. To lift the ban, remove the node from banned in the spec.'
      : 'in force at ' + params.metadata.?annotations[?'csr-approver/spec-version'].orValue('no version')
