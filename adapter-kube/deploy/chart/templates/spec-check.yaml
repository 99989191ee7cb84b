{{- /*
Has the new image read the new spec before an upgrade changes anything. `check` with no CSRs fails
only if the spec is refused, while `lint` would fail on any finding. `manifests` also refuses more
bans than the gate can hold. An install has no such hook,
since it may come before the first node.
*/}}
{{- if dig "enabled" true (.Values.specCheck | default dict) }}
{{- $name := "openshift-csr-approver-spec-check" }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
apiVersion: v1
kind: ConfigMap
{{ include "metadata" (dict "root" . "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook)) }}
data:
  spec.yaml: {{ include "spec" . }}
  no-csrs.json: '{"items": []}'
---
apiVersion: batch/v1
kind: Job
{{ include "metadata" (dict "root" . "name" $name "annotations" (merge (dict "helm.sh/hook-output-log-policy" "hook-failed") $hook)) }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" $name) .Values.podLabels .Values.labels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      restartPolicy: Never
      {{- /* On OpenShift, only that account may use the host's network. */}}
      {{- if .Values.hostNetwork }}
      serviceAccountName: openshift-csr-approver
      {{- end }}
      {{- include "pod" (dict "root" . "onHost" .Values.hostNetwork) | nindent 6 }}
      containers:
        - name: check
          {{- include "container" . | nindent 10 }}
          {{- if include "gate" . }}
          args: [manifests, --spec=/spec/spec.yaml, --image=unused]
          {{- else }}
          args: [check, --spec=/spec/spec.yaml, /spec/no-csrs.json]
          {{- end }}
          volumeMounts:
            - {name: spec, mountPath: /spec, readOnly: true}
      volumes:
        - name: spec
          configMap: {name: {{ $name }}}
{{- end }}
