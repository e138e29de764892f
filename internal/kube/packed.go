package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// encodable is what every built-in kind is.
type encodable interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// packed is an object as protobuf, with what an informer reads of it. A pod takes a third of the memory so.
type packed struct {
	namespace, name, resourceVersion, group string
	data                                    []byte
}

// GetObjectMeta implements metav1.ObjectMetaAccessor.
func (p *packed) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, ResourceVersion: p.resourceVersion}
}

func (w Watch[T]) pack(object T) (*packed, error) {
	data, err := any(object).(encodable).Marshal()
	return &packed{object.GetNamespace(), object.GetName(), object.GetResourceVersion(), w.Group(object), data}, err
}

// unpack returns the object that an informer holds, packed or not.
func (c *Cache[T]) unpack(held any) T {
	p, ok := held.(*packed)
	if !ok {
		return held.(T)
	}
	object := c.empty.DeepCopyObject()
	// It reads only what pack wrote.
	_ = object.(encodable).Unmarshal(p.data)
	return object.(T)
}
