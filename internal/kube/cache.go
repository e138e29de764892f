// Package kube holds the watches and the client that the launcher and the watcher share.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// Source lists and watches one resource in one namespace, or in all, as a typed client does.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Watch says what a Cache holds.
type Watch[T Object] struct {
	// Resource names the objects in errors.
	Resource                     string
	LabelSelector, FieldSelector string
	// Namespaces is empty for all of them, and for a resource that has none.
	Namespaces []string
	// Optional keeps failures out of the log, for a resource that may be missing or forbidden. Current still has them.
	Optional bool
	// Group gives the key under which Cache.Group finds an object.
	Group func(T) string
	// Keep turns down objects that no selector can, before they cost memory. It may be nil.
	Keep func(T) bool
	// Trim drops, in place, what is not needed. It may be nil.
	Trim func(T)
	// Pack keeps the objects of a built-in kind encoded, which suits many objects that are read a few at a time.
	Pack bool
	// Changed gets a nil `before` for a new object. It must be quick.
	Changed func(before, after T)
	// Removed gets an object that was deleted or no longer matches. Its state is final only if exact is set.
	Removed func(object T, exact bool)
}

// Cache holds informers that also know whether they are in touch with the API server.
type Cache[T Object] struct {
	resource string
	empty    T
	// parts has one entry for each namespace, or one for all.
	parts []*part
	// ask is the cheapest call, and woken tracks it.
	ask   func(context.Context) error
	woken contact
}

type part struct {
	// namespace is empty for all.
	namespace string
	informer  cache.SharedIndexInformer
	contact   contact
}

const groupIndex = "group"

// NewCache does no I/O until Run. source is a typed client's method, such as CoreV1().Pods.
func NewCache[T Object, L runtime.Object, S Source[L]](source func(namespace string) S, example T, w Watch[T]) (*Cache[T], error) {
	c := &Cache[T]{resource: w.Resource, empty: example}
	namespaces := slices.Compact(slices.Sorted(slices.Values(w.Namespaces)))
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	c.ask = func(ctx context.Context) error {
		_, err := source(namespaces[0]).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}
	for _, namespace := range namespaces {
		p, err := newPart[T, L](c, source(namespace), w)
		if err != nil {
			return nil, err
		}
		p.namespace = namespace
		c.parts = append(c.parts, p)
	}
	return c, nil
}

func newPart[T Object, L runtime.Object](c *Cache[T], source Source[L], w Watch[T]) (*part, error) {
	p := &part{}
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = w.LabelSelector, w.FieldSelector
		return options
	}
	p.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := persist(ctx, &p.contact, func() (L, error) { return source.List(ctx, narrow(options)) })
			if err == nil && w.Keep != nil {
				err = w.filterList(list)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			changes, err := persist(ctx, &p.contact, func() (watch.Interface, error) { return source.Watch(ctx, narrow(options)) })
			if err != nil {
				return nil, err
			}
			if w.Keep != nil {
				changes = w.filterWatch(changes)
			}
			return p.contact.tracked(changes), nil
		},
	}, c.empty, 0, cache.Indexers{groupIndex: func(object any) ([]string, error) {
		if held, ok := object.(*packed); ok {
			return []string{held.group}, nil
		}
		return []string{w.Group(object.(T))}, nil
	}})
	if err := p.informer.SetTransform(w.transform); err != nil {
		return nil, err
	}
	if w.Optional {
		if err := p.informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}); err != nil {
			return nil, err
		}
	}
	_, err := p.informer.AddEventHandler(c.handler(w))
	return p, err
}

func (w Watch[T]) transform(object any) (any, error) {
	if typed, ok := object.(T); ok {
		typed.SetManagedFields(nil)
		if w.Trim != nil {
			w.Trim(typed)
		}
		if w.Pack {
			return w.pack(typed)
		}
	}
	return object, nil
}

func (c *Cache[T]) handler(w Watch[T]) cache.ResourceEventHandler {
	var none T
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { w.Changed(none, c.unpack(object)) },
		UpdateFunc: func(old, current any) {
			before, after := c.unpack(old), c.unpack(current)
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
			if object != nil {
				w.Removed(c.unpack(object), !missed)
			}
		},
	}
}

// Run keeps the cache current until the context ends.
func (c *Cache[T]) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for _, p := range c.parts {
		running.Go(func() { p.informer.RunWithContext(ctx) })
	}
	c.woken.askAfterFreezes(ctx, time.Tick(tickEvery), c.ask)
	running.Wait()
	return nil
}

// Current says why the cache may be out of date, or returns nil.
func (c *Cache[T]) Current() error { return c.trouble(func(*part) bool { return true }) }

// CurrentIn is Current for one namespace.
func (c *Cache[T]) CurrentIn(namespace string) error {
	return c.trouble(func(p *part) bool { return p.namespace == "" || p.namespace == namespace })
}

// Usable is Current, apart from the namespaces in Refused, unless that is all of them.
func (c *Cache[T]) Usable() error {
	refused := c.Refused()
	return c.trouble(func(p *part) bool { return refused[p.namespace] == "" || len(refused) == len(c.parts) })
}

// Refused says, for each namespace in which the API server forbids the watch, why. One that was deleted is among them.
func (c *Cache[T]) Refused() map[string]string {
	refused := map[string]string{}
	for _, p := range c.parts {
		if err := p.contact.lost(); apierrors.IsForbidden(err) {
			refused[p.namespace] = err.Error()
		}
	}
	return refused
}

func (c *Cache[T]) trouble(matters func(*part) bool) error {
	for _, p := range c.parts {
		switch err := cmp.Or(p.contact.lost(), c.woken.lost()); {
		case !matters(p):
		case err != nil:
			return fmt.Errorf("cannot watch %s: %w", c.resource, err)
		case !p.informer.HasSynced():
			return fmt.Errorf("still listing %s", c.resource)
		}
	}
	return nil
}

// Recovered is when a watch last came back after a failure; zero if none ever failed.
func (c *Cache[T]) Recovered() (last time.Time) {
	for _, p := range c.parts {
		if back := p.contact.recovered(); back.After(last) {
			last = back
		}
	}
	return last
}

// Get returns an object that must not be changed.
func (c *Cache[T]) Get(namespace, name string) (none T, found bool) {
	for _, p := range c.parts {
		// An in-memory store has no errors.
		if object, found, _ := p.informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String()); found {
			return c.unpack(object), true
		}
	}
	return none, false
}

// Group returns the objects with a key, in no order. They must not be changed.
func (c *Cache[T]) Group(key string) (group []T) {
	for _, p := range c.parts {
		// The only error is an unknown index.
		objects, _ := p.informer.GetIndexer().ByIndex(groupIndex, key)
		for _, object := range objects {
			group = append(group, c.unpack(object))
		}
	}
	return group
}

// Groups returns the keys that have objects, sorted.
func (c *Cache[T]) Groups() (keys []string) {
	for _, p := range c.parts {
		keys = append(keys, p.informer.GetIndexer().ListIndexFuncValues(groupIndex)...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
