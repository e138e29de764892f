# Every value that becomes a flag of the launcher, which would not start with one that it does not know.
proxy:
  httpProxy: http://plain.invalid:3128
  noProxy: [.corp.invalid, wiki.invalid]
  secretName: proxy
  clusterRanges: [10.87.8.0/21]
podConfig:
  metadata: {labels: {site: test}}
  spec:
    containers:
      - name: "*"
        env: [{name: SITE, value: test}]
resolveDigests:
  enabled: true
  timeout: 20s
  # The node's registry is on a loopback that is not the launcher's.
  skip: ["127.0.0.1:5870"]
  allow: [registry.invalid, mirror.invalid]
  caConfigMap: kube-root-ca.crt
