{{/* The launcher's flags for the proxy, for resolving and for the defaults of a spec, as a JSON list. */}}
{{- define "muster.siteArgs" -}}
{{- $proxy := .Values.proxy }}
{{- /* Not in the schema, whose message would repeat the password. */}}
{{- range $key := list "httpProxy" "httpsProxy" }}
{{- if contains "@" (get $proxy $key) }}
{{- fail (printf "proxy.%s must hold no user or password, since it becomes a pod's argument. Put the URL in a Secret, as HTTP_PROXY or HTTPS_PROXY, and set proxy.secretName" $key) }}
{{- end }}
{{- end }}
{{- $args := list }}
{{- $flags := dict "http-proxy" $proxy.httpProxy "https-proxy" $proxy.httpsProxy "no-proxy" $proxy.noProxy "cluster-ranges" $proxy.clusterRanges }}
{{- with $proxy.secretName }}
{{- $flags = set $flags "proxy-secret" (print $.Release.Namespace "/" .) }}
{{- end }}
{{- $flags = set $flags "default-queue" .Values.defaultQueue }}
{{- range $name, $limit := .Values.timeouts }}
{{- $flags = set $flags (print "timeout-" $name) $limit }}
{{- end }}
{{- with .Values.resolveDigests }}
{{- if .enabled }}
{{- $args = append $args "--resolve-digests" }}
{{- $flags = merge $flags (dict "resolve-timeout" .timeout "skip-resolving" .skip "resolve-allow" .allow) }}
{{- end }}
{{- end }}
{{- range $flag, $value := $flags }}
{{- if $value }}
{{- $args = append $args (printf "--%s=%s" $flag (join "," $value)) }}
{{- end }}
{{- end }}
{{- toJson $args }}
{{- end }}
