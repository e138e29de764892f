package kube

import "k8s.io/apimachinery/pkg/runtime/schema"

// Kueue is the version of Kueue's API that Muster reads, with the dynamic client. A cluster need not serve it.
var Kueue = schema.GroupVersion{Group: "kueue.x-k8s.io", Version: "v1beta2"}
