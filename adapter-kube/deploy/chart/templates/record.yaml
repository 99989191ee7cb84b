{{- /* Deleting the definition would delete every record, so no uninstall and no prune may. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "metadata" (dict "root" . "name" "noderecords.csr-approver.internal" "cluster" true "annotations" $keep "labels" (dict "csr-approver/keep" "true")) }}
spec:
  {{- .Files.Get "node-record.yaml" | trim | nindent 2 }}
