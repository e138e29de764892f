package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// filterList drops what Keep turns down from one page of a list.
func (w Watch[T]) filterList(list runtime.Object) error {
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	return meta.SetList(list, slices.DeleteFunc(items, func(item runtime.Object) bool { return !w.Keep(item.(T)) }))
}

// filterWatch does without watch.Filter, which leaks a goroutine if it is stopped while it sends.
func (w Watch[T]) filterWatch(source watch.Interface) watch.Interface {
	changes := make(chan watch.Event)
	result := watch.NewProxyWatcher(changes)
	go func() {
		defer close(changes)
		defer source.Stop()
		for {
			var change watch.Event
			var open bool
			select {
			case change, open = <-source.ResultChan():
			case <-result.StopChan():
			}
			if !open {
				return
			}
			// As a bookmark it still moves the informer on, which would otherwise resume from too far back.
			if object, ok := change.Object.(T); ok && (change.Type == watch.Added || change.Type == watch.Modified) && !w.Keep(object) {
				change.Type = watch.Bookmark
				// An annotation can mark the end of the initial list.
				object.SetAnnotations(nil)
			}
			select {
			case changes <- change:
			case <-result.StopChan():
				return
			}
		}
	}()
	return result
}
