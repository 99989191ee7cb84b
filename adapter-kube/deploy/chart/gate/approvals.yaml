# Refuses approvals that go around the spec. Its parameters are annotations on the approver's Namespace.
failurePolicy: Fail
paramKind: {apiVersion: v1, kind: Namespace}
matchConstraints:
  # These defaults are written out, or a later server-side apply would conflict with them.
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
    - apiGroups: [certificates.k8s.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [certificatesigningrequests/approval]
      scope: "*"
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces], resourceNames: ["OUR_NAMESPACE"], scope: "*"}
matchConditions:
  - name: somebody-else-approves-or-a-probe
    expression: >-
      (request.resource.resource == 'namespaces'
      ? request.dryRun && object.metadata.?annotations[?'csr-approver/probe'].orValue('') == 'approvals'
      : request.userInfo.username != 'system:serviceaccount:' + params.metadata.name + ':openshift-csr-approver' &&
      object.?status.?conditions.orValue([]).exists(c, c.type == 'Approved')) &&
      !has(params.metadata.deletionTimestamp) &&
      authorizer.serviceAccount(params.metadata.name, 'openshift-csr-approver').group('').resource('namespaces')
      .namespace(params.metadata.name).name(params.metadata.name).check('patch').allowed()
variables:
  - name: before
    expression: oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'Approved')
  - name: addsOurReason
    expression: >-
      object.status.conditions.exists(c, c.type == 'Approved' && c.?reason.orValue('') == 'CSRApproverApprove') &&
      !variables.before.exists(c, c.?reason.orValue('') == 'CSRApproverApprove')
  - name: isAdmin
    expression: >-
      authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicybindings').check('delete').allowed()
  # `doctor` reads this as JSON.
  - name: alsoExempt
    expression: >-
      ALSO_EXEMPT
  - name: requester
    expression: oldObject.spec.?username.orValue('')
  - name: requesterIsBanned
    expression: >-
      variables.requester.matches('^system:(node|ovn-node|multus|wicd-node):.') &&
      [variables.requester.split(':', 3)[2].lowerAscii()].exists(node,
      params.metadata.?annotations[?'csr-approver/banned-first-labels'].orValue('').contains(' ' + node.split('.')[0] + ' ') ||
      params.metadata.?annotations[?'csr-approver/banned'].orValue('').contains(' ' + (node + ' ').replace('. ', ' ')))
  - name: isGatedJoin
    expression: >-
      oldObject.spec.signerName == 'kubernetes.io/kube-apiserver-client-kubelet' &&
      !variables.requester.startsWith('system:node:') &&
      params.metadata.?annotations[?'csr-approver/joins'].orValue('') == 'gated'
  # If the approver may not approve joins, others must be able to.
  - name: approverMayApproveJoins
    expression: >-
      ['kubernetes.io/kube-apiserver-client-kubelet', 'kubernetes.io/*'].exists(signer,
      authorizer.serviceAccount(params.metadata.name, 'openshift-csr-approver')
      .group('certificates.k8s.io').resource('signers').name(signer).check('approve').allowed())
  # The requester chose the name, and an admin may paste this into a shell.
  - name: overrule
    expression: >-
      'To overrule it, run: kubectl certificate approve ' +
      (object.metadata.name.matches('^[A-Za-z0-9][-A-Za-z0-9._]{0,252}$') ? object.metadata.name : 'NAME') +
      ' --as=system:serviceaccount:' + params.metadata.name + ':openshift-csr-approver'
validations:
  # Only the first refusal is reported, so the probe's two come first. A message cannot ask the authorizer.
  - expression: >-
      request.resource.resource != 'namespaces' ||
      params.metadata.?annotations[?'csr-approver/joins'].orValue('') != 'gated' || !variables.approverMayApproveJoins
    reason: Forbidden
    messageExpression: "'in force at ' + params.metadata.?annotations[?'csr-approver/spec-version'].orValue('no version') + ', joins are gated'"
  - expression: request.resource.resource != 'namespaces'
    reason: Forbidden
    messageExpression: "'in force at ' + params.metadata.?annotations[?'csr-approver/spec-version'].orValue('no version') + ', joins are open'"
  - expression: size(variables.before) > 0 || !variables.requesterIsBanned
    reason: Forbidden
    messageExpression: "'csr-approver has banned the node that filed this request. ' + variables.overrule"
  - expression: >-
      size(variables.before) > 0 || !variables.isGatedJoin ||
      request.userInfo.username in
      ['system:serviceaccount:openshift-cluster-machine-approver:machine-approver-sa'] + variables.alsoExempt ||
      (variables.addsOurReason && variables.isAdmin) || !variables.approverMayApproveJoins
    reason: Forbidden
    messageExpression: "'csr-approver decides who joins, and kubectl describe csr says why this request waits. ' + variables.overrule"
  - expression: "!variables.addsOurReason || variables.isAdmin"
    reason: Forbidden
    messageExpression: "'only csr-approver and admins may approve with the reason CSRApproverApprove. ' + variables.overrule"
