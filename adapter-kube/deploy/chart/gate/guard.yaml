# Lets the approver change nothing on its Namespace but its own annotations.
# It has no parameters, so the approver cannot turn it off, and Fail cannot hit anybody else.
failurePolicy: Fail
matchConstraints:
  # These defaults are written out, or a later server-side apply would conflict with them.
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces], scope: "*"}
matchConditions:
  - name: the-approver-writes
    expression: request.userInfo.username == 'system:serviceaccount:' + request.name + ':openshift-csr-approver'
variables:
  - {name: after, expression: "object.metadata.?annotations.orValue({})"}
  - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
validations:
  - expression: >-
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?generateName == oldObject.metadata.?generateName &&
      variables.after.all(k, k.startsWith('csr-approver/') || (k in variables.before && variables.before[k] == variables.after[k])) &&
      variables.before.all(k, k.startsWith('csr-approver/') || k in variables.after)
    reason: Forbidden
    message: csr-approver may change only the annotations that start with csr-approver/
