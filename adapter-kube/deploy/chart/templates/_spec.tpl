{{/*
What the spec needs of the role, by the rules of adapter-kube/src/cluster/permissions.rs.

Helm's YAML differs from the approver's: its merge keys override what is written in place, its keys
have a case, and it cannot read [::1]. So merge keys are renamed and resolved here.
*/}}

{{/* Copies the mapping .from into .to, with lower-case keys, and then what its merge keys bring. */}}
{{- define "spec.fields" -}}
  {{- if not (or (kindIs "map" .from) (kindIs "invalid" .from)) }}
    {{- fail (printf "spec: expected a mapping, not %.80q; run csr-approver lint" (toString .from)) }}
  {{- end }}
  {{- range $key, $value := .from }}
    {{- if not (or (hasPrefix "__merge" $key) (hasKey $.to (lower $key))) }}
      {{- $_ := set $.to (lower $key) $value }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := .from }}
    {{- if hasPrefix "__merge" $key }}
      {{- range ternary $value (list $value) (kindIs "slice" $value) }}
        {{- include "spec.fields" (dict "from" . "to" $.to) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* The words of a value or of a list, in lower case, each followed by a space. */}}
{{- define "spec.words" -}}
  {{- if kindIs "slice" .value }}
    {{- range .value }}{{ include "spec.words" (dict "value" .) }}{{ end }}
  {{- else if not (kindIs "invalid" .value) }}
    {{- printf "%s " (toString .value | trim | lower) }}
  {{- end }}
{{- end }}

{{/* Sets renew, bootstrap, agents and wicd in .needs. */}}
{{- define "spec.needs" -}}
  {{- if or (contains "\x00" .text) (contains "__merge" .text) (regexMatch "[^\\s#][^\\n]*\\n---\\s+[^\\s]" (regexReplaceAll "(?m)^\\s*[#%].*$" .text "")) }}
    {{- fail "spec: the chart reads one YAML document in UTF-8" }}
  {{- end }}
  {{- $pieces := list }}
  {{- range $number, $piece := splitList "<<" (replace "::" "0" .text) }}
    {{- $pieces = append $pieces (printf "%s%s" (ternary "" (printf "__merge%07d" $number) (eq $number 0)) $piece) }}
  {{- end }}
  {{- $yaml := fromYaml (join "" $pieces) }}
  {{- if kindIs "string" $yaml.Error }}{{ fail (printf "spec: the chart cannot read it: %s" $yaml.Error) }}{{ end }}
  {{- $spec := dict }}
  {{- include "spec.fields" (dict "from" $yaml "to" $spec) }}
  {{- if kindIs "string" $spec.kind }}{{ fail "spec: give the spec itself, not a Kubernetes object that holds it" }}{{ end }}

  {{- $nodes := $spec }}
  {{- if and (hasKey $spec "apiversion") (not (kindIs "map" $spec.apiversion)) }}
    {{- if ne (include "spec.words" (dict "value" $spec.apiversion)) "csr-approver/v1 " }}
      {{- fail "spec: this chart reads apiVersion csr-approver/v1" }}
    {{- end }}
    {{- $client := dict }}
    {{- include "spec.fields" (dict "from" $spec.client "to" $client) }}
    {{- $renew := include "spec.words" (dict "value" $client.renew) | trim }}
    {{- if not (has $renew (list "true" "yes" "on" "false" "no" "off" "")) }}
      {{- fail "spec: client.renew is neither true nor false" }}
    {{- end }}
    {{- $_ := set .needs "renew" (has $renew (list "true" "yes" "on")) }}
    {{- $_ := set .needs "bootstrap" (kindIs "map" $client.bootstrap) }}

    {{- $nodes = dict }}
    {{- include "spec.fields" (dict "from" $spec.nodes "to" $nodes) }}
    {{- /* To Helm these are one key each, however they are spelt, so an entry may have been lost. */}}
    {{- if or (hasKey $nodes "true") (hasKey $nodes "false") }}
      {{- fail "spec: put quotes around a node's name such as y, no or on" }}
    {{- end }}
    {{- range $nodes }}
      {{- $entry := dict }}
      {{- include "spec.fields" (dict "from" . "to" $entry) }}
      {{- $own := dict }}
      {{- include "spec.fields" (dict "from" $entry.bootstrap "to" $own) }}
      {{- if include "spec.words" (dict "value" (list $own.users $own.groups)) }}{{ $_ := set $.needs "bootstrap" true }}{{ end }}
      {{- $agents := include "spec.words" (dict "value" $entry.agents) }}
      {{- if $agents }}{{ $_ := set $.needs "agents" true }}{{ end }}
      {{- if contains "wicd " $agents }}{{ $_ := set $.needs "wicd" true }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if not $nodes }}{{ fail "spec: it lists no node" }}{{ end }}
{{- end }}
