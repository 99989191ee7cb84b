# Prometheus rules. The chart installs these as a PrometheusRule.
groups:
  - name: csr-approver
    rules:
      - alert: CSRApproverNotWorking
        expr: absent(csr_approver_ready == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: csr-approver is down, cannot reach the API server, or lacks a permission.
      - alert: CSRApproverSpecNotInForce
        expr: csr_approver_spec_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last edit of the spec is not in force. The log says why.
      - alert: NodeCSRPending
        expr: csr_approver_oldest_pending_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: A node's CSR has waited ten minutes. `oc describe csr` says why.
      # A series starts at 1, which increase() would miss.
      - alert: NodeBootstrapApproved
        expr: >-
          csr_approver_verdicts_total{kind="bootstrap", decision="approve"}
          unless csr_approver_verdicts_total == csr_approver_verdicts_total offset 15m
        labels: {severity: info}
        annotations:
          summary: A machine was given a node's identity. Make sure that you expected it.
      - alert: NodeIdentityAskedByTheSideDoor
        expr: >-
          csr_approver_verdicts_total{code="wrong-signer"}
          unless csr_approver_verdicts_total == csr_approver_verdicts_total offset 15m
        labels: {severity: critical}
        annotations:
          summary: Somebody asked the general client signer for a node's identity. Do not approve it.
      - alert: CSRWebhookJudgedWithoutNodes
        expr: increase(csr_approver_nodes_unknown_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook could not read a Node, and may have passed a bootstrap for a running one.
      - alert: CSRApproverLosesLogLines
        expr: increase(csr_approver_log_lines_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Nothing reads the log fast enough, so the record of approvals has gaps.
      - alert: NodeJoinContested
        expr: >-
          csr_approver_contested_joins_total > 0
          unless csr_approver_contested_joins_total == csr_approver_contested_joins_total offset 15m
        labels: {severity: critical}
        annotations:
          summary: Two machines asked for one node's name. Somebody else may have the bootstrap credential.
      - alert: NodeCSRApprovedAgainstTheSpec
        expr: >-
          csr_approver_others_approvals_total{refused="true"}
          unless csr_approver_others_approvals_total == csr_approver_others_approvals_total offset 15m
        labels: {severity: critical}
        annotations:
          summary: Somebody else approved a CSR that the spec refuses. The log names it.
