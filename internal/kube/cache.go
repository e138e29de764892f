// Package kube holds the watches and the client that the launcher and the watcher share.
package kube

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to a Kubernetes object.
type Object interface {
	comparable
	runtime.Object
	metav1.Object
}

// Source lists and watches one resource, as a typed client does.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Watch says what a Cache holds.
type Watch[T Object] struct {
	// Resource names the objects in errors.
	Resource                     string
	LabelSelector, FieldSelector string
	// Group gives the key under which Cache.Group finds an object.
	Group func(T) string
	// Trim drops, in place, what is not needed. It may be nil.
	Trim func(T)
	// Changed gets a nil `before` for a new object. It must be quick.
	Changed func(before, after T)
	// Removed gets an object that was deleted or no longer matches. Its state is final only if exact is set.
	Removed func(object T, exact bool)
}

// Cache is an informer that also knows whether it is in touch with the API server.
type Cache[T Object] struct {
	resource string
	informer cache.SharedIndexInformer
	contact  contact
}

const groupIndex = "group"

// NewCache does no I/O until Run.
func NewCache[T Object, L runtime.Object](source Source[L], example T, w Watch[T]) (*Cache[T], error) {
	c := &Cache[T]{resource: w.Resource}
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = w.LabelSelector, w.FieldSelector
		return options
	}
	c.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return persist(ctx, &c.contact, func() (L, error) { return source.List(ctx, narrow(options)) })
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return persist(ctx, &c.contact, func() (watch.Interface, error) { return source.Watch(ctx, narrow(options)) })
		},
	}, example, 0, cache.Indexers{groupIndex: func(object any) ([]string, error) {
		return []string{w.Group(object.(T))}, nil
	}})
	if err := c.informer.SetTransform(w.transform); err != nil {
		return nil, err
	}
	_, err := c.informer.AddEventHandler(w.handler())
	return c, err
}

func (w Watch[T]) transform(object any) (any, error) {
	if typed, ok := object.(T); ok {
		typed.SetManagedFields(nil)
		if w.Trim != nil {
			w.Trim(typed)
		}
	}
	return object, nil
}

func (w Watch[T]) handler() cache.ResourceEventHandler {
	var none T
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { w.Changed(none, object.(T)) },
		UpdateFunc: func(old, current any) {
			before, after := old.(T), current.(T)
			// A relist shows a delete and a create under one name as one update.
			if before.GetUID() != after.GetUID() {
				w.Removed(before, false)
				before = none
			}
			w.Changed(before, after)
		},
		DeleteFunc: func(object any) {
			tombstone, missed := object.(cache.DeletedFinalStateUnknown)
			if missed {
				object = tombstone.Obj
			}
			if typed, ok := object.(T); ok {
				w.Removed(typed, !missed)
			}
		},
	}
}

// Run keeps the cache current until the context ends.
func (c *Cache[T]) Run(ctx context.Context) error {
	c.informer.RunWithContext(ctx)
	return nil
}

// Current says why the cache may be out of date, or returns nil.
func (c *Cache[T]) Current() error {
	switch err := c.contact.lost(); {
	case err != nil:
		return fmt.Errorf("cannot watch %s: %w", c.resource, err)
	case !c.informer.HasSynced():
		return fmt.Errorf("still listing %s", c.resource)
	default:
		return nil
	}
}

// Recovered is when the watch last came back after a failure; zero if it never failed.
func (c *Cache[T]) Recovered() time.Time { return c.contact.recovered() }

// Get returns an object that must not be changed.
func (c *Cache[T]) Get(namespace, name string) (T, bool) {
	// An in-memory store has no errors.
	object, _, _ := c.informer.GetStore().GetByKey(namespace + "/" + name)
	typed, ok := object.(T)
	return typed, ok
}

// Group returns the objects with a key, in no order. They must not be changed.
func (c *Cache[T]) Group(key string) []T {
	// The only error is an unknown index.
	objects, _ := c.informer.GetIndexer().ByIndex(groupIndex, key)
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}

// Groups returns the keys that have objects, in no order.
func (c *Cache[T]) Groups() []string { return c.informer.GetIndexer().ListIndexFuncValues(groupIndex) }
