// Testnode runs a throwaway Kubernetes 1.34, with etcd, a real kubelet, containerd, runc, kube-proxy and CoreDNS,
// in Linux namespaces of its own. A node holds 250 pods. Without arguments, it lists its commands.
//
// # Network
//
// The node has no interface to anything, and every name outside cluster.local gets "no such host". The one way in
// is a port on the host's loopback, which leads to the API server. To reach a pod or a Service, use a port-forward
// or "testnode exec". A server that pods or the API server must reach runs under "testnode exec" too, and they find
// it at 10.87.0.1. The runtime trusts the node's certificate authority.
//
// # Sharing and clean-up
//
// "run" joins a node that is already up. The last user to leave stops it, unless "up" asked for it to stay.
// If one of its daemons ends, the whole node ends. The next start removes whatever a killed node left.
//
// Nothing is installed on the host. Everything is under MUSTER_NODE_CACHE, which can be deleted when no node is up,
// and must not be under /run, /var/lib or /var/log, since the node covers those.
//
//	programs/    about 830 MB: Kubernetes and CoreDNS from conda-forge, unpacked Debian packages, and etcd and Kueue built from source
//	nodes/NAME/  the kubeconfig, certificates and configuration, while the node is up; images and etcd's data are in memory
//	logs/NAME/   a log for each daemon, kept until the next start; init.log says how far a start came, and workers/N/ has a worker's
//
// # Cgroups
//
// With cgroup v1 the node's cgroups are below the caller's. With v2 its cgroup is directly below the root, where it
// enables the cpu, cpuset, memory and pids controllers and leaves them enabled. Inside a container the node needs
// a privileged one, and with v2 a root cgroup that holds no process.
//
// It is tested on Debian 12, amd64, with cgroup v1. With v2, only its own tests have run, in a QEMU guest with no
// systemd. It is untried under systemd, in a container, on Ubuntu and on arm64.
package main
