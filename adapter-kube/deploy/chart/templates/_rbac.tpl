{{/*
Gives "true" or nothing for the value rbac.KEY. Takes root and key.

If that is unset, the spec says whether it is needed. Where Helm cannot read the spec, or where the
permission is the agents', the admin must decide.
*/}}
{{- define "granted" -}}
  {{- $given := get (.root.Values.rbac | default dict) .key }}
  {{- if kindIs "bool" $given }}
    {{- ternary "true" "" $given }}
  {{- else }}
    {{- $needs := include "needs" .root | splitList " " }}
    {{- if and (has .key $needs) (or (eq .key "agents") (has "perhaps" $needs)) }}
      {{- $what := ternary "agents' certificates, which is close to cluster-admin" "kubelets' client certificates" (eq .key "agents") }}
      {{- fail (printf "set rbac.%s to true or false: the spec seems to need approval of %s" .key $what) }}
    {{- end }}
    {{- if has .key $needs }}true{{ end }}
  {{- end }}
{{- end }}

{{/* Gives the keys of rbac that the spec needs, after "perhaps" if Helm cannot read it. Takes the root. */}}
{{- define "needs" -}}
  {{- /* A spec's keys may have any letter case, and its IPv6 addresses need no quotes. */}}
  {{- $text := lower .Values.spec | replace "::" "xx" }}
  {{- /* Helm would take the nodes 007 and 7 for one. */}}
  {{- $spec := regexReplaceAll `([\s{,])([0-9][\w.]*\s*:\s)` $text "${1}n${2}" | fromYaml }}
  {{- if kindIs "string" $spec.apiversion }}
    {{- if kindIs "map" $spec.client }}
      {{- $renews := has (toString $spec.client.renew | trim) (list "true" "yes" "on") }}
      {{- if or $renews (kindIs "map" $spec.client.bootstrap) }} clientCertificates{{ end }}
    {{- end }}
    {{- range $entry := ternary $spec.nodes dict (kindIs "map" $spec.nodes) }}
      {{- if kindIs "map" $entry }}
        {{- if and (kindIs "map" $entry.bootstrap) (or $entry.bootstrap.users $entry.bootstrap.groups) }} clientCertificates{{ end }}
        {{- if and $entry.agents (regexMatch "ovn|multus|wicd" (toJson $entry.agents)) }} agents{{ end }}
      {{- end }}
    {{- end }}
  {{- else if and (or $spec.Error (empty $spec)) (contains "csr-approver/v1" $text) }} perhaps
    {{- if regexMatch "client|bootstrap" $text }} clientCertificates{{ end }}
    {{- if contains "agents" $text }} agents{{ end }}
  {{- end }}
{{- end }}
