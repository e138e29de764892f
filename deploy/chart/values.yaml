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

# For every pod.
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

launcher:
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

watcher:
  replicas: 2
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

networkPolicy:
  enabled: true
  # Lists of NetworkPolicy peers. An empty list lets nobody in.
  apiFrom:
    - namespaceSelector: {}
  subscribersFrom:
    - namespaceSelector:
        matchLabels: {podmuster.io/subscriber: "true"}
  metricsFrom: []
