apiVersion: v2
name: csr-approver
description: Approves the kubelet CSRs that your list of nodes allows, and says why the others wait
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.21.0-0"
