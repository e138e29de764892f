apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: kubeconfig}
mode: nftables
# Workers have no kube-proxy. Their pods are outside this range, so the replies of a Service come back through here.
clusterCIDR: "{{.PodRange}}"

# Zero leaves the host's settings alone.
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
