{{- if include "gate" . }}
{{- range list "approvals" "bans" }}
{{- $it := dict "root" $ "name" (print "openshift-csr-approver-" .) "cluster" true }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "metadata" $it }}
spec:
  {{- $.Files.Get (printf "gate/%s.yaml" .) | replace "ALSO_EXEMPT" (toJson ($.Values.webhook.alsoExempt | default list)) | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "metadata" $it }}
spec:
  policyName: {{ $it.name }}
  validationActions: [Deny]
  paramRef: {namespace: {{ quote $.Release.Namespace }}, name: openshift-csr-approver, parameterNotFoundAction: Allow}
{{- end }}
{{- end }}
