# Refuses every write by a banned node or its agents.
# Never use Fail here: an error about the parameters would then refuse every write in the cluster.
failurePolicy: Ignore
paramKind: {apiVersion: v1, kind: ServiceAccount}
matchConstraints:
  # These defaults are written out, or a later server-side apply would conflict with them.
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: "*"}
matchConditions:
  - name: a-banned-node-writes
    expression: >-
      request.userInfo.username.matches('^system:(node|ovn-node|multus|wicd-node):.') &&
      params.metadata.?annotations[?'csr-approver/gate'].orValue('') != 'off' &&
      [request.userInfo.username.split(':', 3)[2]].exists(node,
      params.metadata.?annotations[?'csr-approver/banned-first-labels'].orValue('').contains(' ' + node.split('.')[0] + ' ') ||
      params.metadata.?annotations[?'csr-approver/banned'].orValue('').contains(' ' + node + ' '))
validations:
  - expression: "false"
    reason: Forbidden
    message: csr-approver has banned this node. To lift the ban, remove the node from banned in the spec.
