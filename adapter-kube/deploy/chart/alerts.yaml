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
          description: Run `csr-approver doctor`. See docs/troubleshooting.md#alerts.
      - alert: CSRApproverSpecNotInForce
        expr: csr_approver_spec_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last edit of the spec is not in force. The log says why.
          description: Run `kubectl logs -l app.kubernetes.io/name=openshift-csr-approver --tail -1` in the approver's namespace, and look for "the last good spec stays in force". See docs/troubleshooting.md#alerts.
      - alert: CSRApproverGateStale
        expr: csr_approver_gate_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The gate is not proved to be in force, so a ban or a rule for joins may not be enforced.
          description: Run `csr-approver doctor`, and search the approver's log for "the gate is not in step". See docs/troubleshooting.md#alerts.
      - alert: NodeBanLifted
        expr: >-
          csr_approver_bans_lifted_total > 0
          unless csr_approver_bans_lifted_total == csr_approver_bans_lifted_total offset 15m
        labels: {severity: warning}
        annotations:
          summary: A name has left the bans, and may still hold a certificate. A rollback can cause this.
          description: Run `csr-approver certificates`, and search the approver's log for "a ban is lifted". See docs/compromised-node.md#lift-the-ban.
      - alert: NodeCSRPending
        expr: csr_approver_oldest_pending_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: A node's CSR has waited ten minutes. `kubectl describe csr` says why.
          description: Run `csr-approver doctor`. It names each CSR and the reason. See docs/troubleshooting.md#a-csr-is-pending.
      - alert: NodeCSRNotSigned
        expr: csr_approver_oldest_unsigned_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: A node's CSR was approved five minutes ago, and has no certificate.
          description: Run `kubectl get csr`, and read kube-controller-manager's log. See docs/troubleshooting.md#a-csr-is-approved-but-has-no-certificate.
      # A series starts at 1, which increase() would miss.
      - alert: NodeBootstrapApproved
        expr: >-
          csr_approver_verdicts_total{kind="bootstrap", decision="approve"}
          unless csr_approver_verdicts_total == csr_approver_verdicts_total offset 15m
        labels: {severity: info}
        annotations:
          summary: A machine was given a node's identity. Make sure that you expected it.
          description: Run `kubectl get csr` to see who asked. If you did not add or recover a machine, see docs/compromised-node.md.
      - alert: NodeIdentityAskedByTheSideDoor
        expr: >-
          csr_approver_verdicts_total{code="wrong-signer"}
          unless csr_approver_verdicts_total == csr_approver_verdicts_total offset 15m
        labels: {severity: critical}
        annotations:
          summary: Somebody asked the general client signer for a node's identity. Do not approve it.
          description: Run `csr-approver doctor` to find the CSR. If a node asked, see docs/compromised-node.md.
      - alert: CSRWebhookJudgedWithoutNodes
        expr: increase(csr_approver_nodes_unknown_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook could not read a Node. If it fails open, it may have passed a bootstrap for a running one.
          description: Run `kubectl logs -l app.kubernetes.io/name=openshift-csr-approver-webhook --tail -1` in the approver's namespace, and check each node that it names. See docs/compromised-node.md.
      - alert: CSRApproverLosesLogLines
        expr: increase(csr_approver_log_lines_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Nothing reads the log fast enough, so it has gaps.
          description: Run `kubectl describe node` for the approver's node, and look for a full disk. See docs/record.md.
      - alert: NodeJoinContested
        expr: >-
          csr_approver_contested_joins_total > 0
          unless csr_approver_contested_joins_total == csr_approver_contested_joins_total offset 15m
        labels: {severity: critical}
        annotations:
          summary: Two machines asked for one node's name. Somebody else may have the bootstrap credential.
          description: Run `csr-approver doctor`. Its finding contested-join names the node and both requests. See docs/contested-join.md.
      - alert: NodeCSRApprovedAgainstTheSpec
        expr: >-
          csr_approver_others_approvals_total{refused="true"}
          unless csr_approver_others_approvals_total == csr_approver_others_approvals_total offset 15m
        labels: {severity: critical}
        annotations:
          summary: Somebody else approved a CSR that the spec refuses. The log names it.
          description: Run `csr-approver doctor`, and search the approver's log for "against the spec". See docs/compromised-node.md.
