{{- /*
Has the new image read the new spec before an upgrade changes anything. `check` with no CSRs fails
only if the spec is refused, while `lint` would fail on any finding. `manifests` also refuses more
bans than the gate can hold. An install has no such hook, since it may come before the first node.

Do not add helm.sh/hook-output-log-policy: it makes Flux panic (helm-controller#1562).
*/}}
{{- if dig "enabled" true (.Values.specCheck | default dict) }}
{{- $name := "openshift-csr-approver-spec-check" }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $earlier := dict "root" . "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
{{- /* A replica's anti-affinity would also keep away a Job that has the labels which it names. */}}
{{- $labels := merge dict .Values.podLabels .Values.labels }}
{{- range dig "podAntiAffinity" "requiredDuringSchedulingIgnoredDuringExecution" list (.Values.affinity | default dict) }}
  {{- range $key, $_ := dig "labelSelector" "matchLabels" dict . }}{{ $_ := unset $labels $key }}{{ end }}
  {{- range dig "labelSelector" "matchExpressions" list . }}{{ $_ := unset $labels .key }}{{ end }}
{{- end }}
{{- /* On OpenShift, the host's network needs a permission that the approver may not have yet. */}}
{{- if .Values.hostNetwork }}
apiVersion: v1
kind: ServiceAccount
{{ include "metadata" $earlier }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "metadata" $earlier }}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [hostnetwork-v2]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "metadata" $earlier }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "metadata" $earlier }}
data:
  spec.yaml: {{ include "spec" . }}
  no-csrs.json: '{"items": []}'
---
apiVersion: batch/v1
kind: Job
{{ include "metadata" (dict "root" . "name" $name "annotations" $hook) }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" $name) $labels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      restartPolicy: Never
      {{- if .Values.hostNetwork }}
      serviceAccountName: {{ $name }}
      {{- end }}
      {{- include "pod" (dict "root" . "onHost" .Values.hostNetwork "isJob" true) | nindent 6 }}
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
