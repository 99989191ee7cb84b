# For `kwctl annotate`.
rules:
  - apiGroups: [certificates.k8s.io]
    apiVersions: [v1]
    resources: [certificatesigningrequests/approval]
    operations: [UPDATE]
contextAwareResources:
  - {apiVersion: v1, kind: Node}
mutating: false
executionMode: gatekeeper
backgroundAudit: false
annotations:
  io.kubewarden.policy.title: csr-approver
  io.kubewarden.policy.version: 0.3.0
  io.kubewarden.policy.description: Refuses approvals of node CSRs that the list of nodes rejects
  io.kubewarden.policy.license: Apache-2.0
