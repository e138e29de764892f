{{/* Each has a Secret muster-nats-NAME, and a variable NAME_PASSWORD in the server. */}}
{{- define "muster.natsUsers" -}}
launcher watcher statusd mirror subscriber admin route
{{- end }}

{{- define "muster.natsTLSSecret" -}}
{{ .Values.nats.tlsSecret | default "muster-nats-tls" }}
{{- end }}

{{/* NATS' own limit for a handshake, 2 s, is short for a busy node. */}}
{{- define "muster.natsCertificate" -}}
cert_file: "/secrets/tls/tls.crt", key_file: "/secrets/tls/tls.key", timeout: 10
{{- end }}

{{- define "muster.natsConfig" -}}
server_name: $POD_NAME
port: 4222
http_port: 8222
tls { {{- include "muster.natsCertificate" . -}} }
jetstream {
  store_dir: /data
  sync_interval: always
  max_file_store: {{ .Values.nats.storage }}
  max_memory_store: 64Mi
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: muster
  port: 6222
  no_advertise: true
  authorization {user: route, password: $ROUTE_PASSWORD}
  tls { {{- include "muster.natsCertificate" . }}, ca_file: "/secrets/tls/ca.crt"}
  routes: [{{ range until (int .Values.nats.replicas) }}$ROUTE_{{ . }}, {{ end }}]
}
{{- end }}

{{ .Files.Get "files/accounts.conf" }}
{{- end }}
