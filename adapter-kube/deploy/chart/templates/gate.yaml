{{- if include "gate" . }}
{{- $exempt := toJson (.Values.webhook.alsoExempt | default list) }}
{{- range $kind, $files := dict "ValidatingAdmissionPolicy" "gate/*.yaml" "ValidatingAdmissionPolicyBinding" "gate/bindings/*.yaml" }}
{{- range $path, $_ := $.Files.Glob $files }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
{{ include "metadata" (dict "root" $ "name" (print "openshift-csr-approver-" (base $path | trimSuffix ".yaml")) "cluster" true) }}
spec:
  {{- $.Files.Get $path | replace "OUR_NAMESPACE" $.Release.Namespace | replace "ALSO_EXEMPT" $exempt | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
