# docs/deploy.md explains these.

# No image is published. "make images" builds this name, which no registry has.
image: muster.invalid/muster:dev
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Where clusters may be launched. Empty is everywhere.
namespaces: []

# Makes the namespace part of the output, for "helm template". With "helm install", use --create-namespace.
renderNamespace: false

logLevel: info

# For the launcher's registry calls and for every container that it launches. See docs/proxy.md.
proxy:
  # URLs with no user or password. Each wins over its key in the Secret.
  httpProxy: ""
  httpsProxy: ""
  # A list, or one string with commas.
  noProxy: []
  # A Secret in Muster's namespace with any of HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
  secretName: ""
  # CIDRs that pods never proxy. Empty is the three private IPv4 ranges.
  clusterRanges: []

# A pod template that is merged under every launched one. A container named "*" stands for every container.
podConfig: {}

# The Kueue LocalQueue for clusters whose spec names none. See docs/guides/share-gpus.md.
defaultQueue: ""

# Defaults for spec.timeouts, such as 5m. Empty is the launcher's default, and 0s is no limit.
timeouts:
  blocked: ""
  transient: ""
  schedule: ""
  placement: ""
  pull: ""
  init: ""
  setup: ""

# Pins each image's tag to a digest before a gang's pods are created.
resolveDigests:
  enabled: false
  # Such as 30s. Empty is the launcher's default.
  timeout: ""
  # Registries whose images are left as they are.
  skip: []
  # The only hosts that the launcher may contact. Empty is any that a user names.
  allow: []
  # A ConfigMap in Muster's namespace with PEM certificates to trust besides Mozilla's.
  caConfigMap: ""

# For each of Muster's own pods.
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
# Set runAsUser, runAsGroup and fsGroup to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# The groups that may open the command line's tunnel to statusd, which then checks each caller's rights.
tunnelGroups: ["system:authenticated"]

launcher:
  replicas: 2
  # Lets it get Secrets where clusters may be launched: for dry runs, and to resolve private images.
  readSecrets: true
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

watcher:
  replicas: 2
  # Lets it read nodes although "namespaces" is set. Without that, it always may.
  readNodes: false
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

statusd:
  replicas: 2
  # A kubernetes.io/tls Secret for the API on port 7420.
  tlsSecret: ""
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# Keeps the copies of the streams that NATS subscribers read.
mirror:
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

nats:
  # 1 or 3. With external.url, how many servers hold each stream.
  replicas: 1
  storage: 10Gi
  # Empty is the default class.
  storageClassName: ""
  # A Secret with tls.crt, tls.key and ca.crt; turns TLS on, to and between the servers.
  tlsSecret: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  external:
    # Use these servers, separated by commas, and run none.
    url: ""
    # What your Secrets muster-nats-launcher, -watcher and -statusd hold: password, creds or none.
    credentials: password
    # A Secret with ca.crt; turns TLS on.
    caSecret: ""

# Prometheus must scrape the services, and networkPolicy.metricsFrom must let it. See docs/operations.md.
monitoring:
  # A PrometheusRule, with the labels that your Prometheus selects.
  alerts: {enabled: false, labels: {}}
  # A ConfigMap, with the labels that Grafana's sidecar selects.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

networkPolicy:
  enabled: true
  # Lists of NetworkPolicy peers. An empty list lets nobody in.
  apiFrom:
    - namespaceSelector: {}
  subscribersFrom:
    - namespaceSelector:
        matchLabels: {podmuster.io/subscriber: "true"}
  metricsFrom: []
