package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
)

// catchUpLimit is how long a watch may take to deliver a write, before a list takes its place.
const catchUpLimit = 5 * time.Second

// Mirror is a copy of a collection, which a watch keeps up to date. The first Read is a list, and only a later Read
// opens the watch, so a call that does not wait sends no watch request. It is safe for concurrent use.
type Mirror[T metav1.Object] struct {
	// ListsFirst makes a new watch start from a new list. It is for a caller whose reads are far apart, and
	// who acts on them: a watch that starts from an old list has yet to catch up. Set it before the first Read.
	ListsFirst bool

	parse      func(json.RawMessage) (T, error)
	progressed chan struct{}

	turn    chan struct{} // holds a value during a Read, and guards the next three fields
	watcher watcher
	listed  bool  // the latest list succeeded
	epoch   int64 // the session's, at the latest list; zero before the first list

	mu       sync.Mutex
	items    map[string]T
	version  string
	expected string // see Expect
}

// NewMirror sends no request. The watch lasts until the session is closed.
func NewMirror[T metav1.Object](s *Session, q Query, parse func(json.RawMessage) (T, error)) *Mirror[T] {
	m := &Mirror[T]{parse: parse, progressed: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
	m.watcher = watcher{session: s, query: q, apply: m.apply}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, &m.watcher)
	return m
}

// Read returns the objects, sorted by namespace and name. The caller must not modify them.
// They may lag behind the server, unless [Session.Refresh] has been called since the last Read.
func (m *Mirror[T]) Read(ctx context.Context) ([]T, error) {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if m.isWatched(ctx) && m.catchUp(ctx) {
		m.watcher.session.cachedReads.Add(1)
	} else if err := m.list(ctx); err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	items := make([]T, 0, len(m.items))
	for _, key := range slices.Sorted(maps.Keys(m.items)) {
		items = append(items, m.items[key])
	}
	return items, nil
}

// Expect makes each later Read show the write that returned a resource version, and all that came before the write.
func (m *Mirror[T]) Expect(version string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !reached(m.expected, version) {
		m.expected = version
	}
}

func reached(version, wanted string) bool {
	order, err := resourceversion.CompareResourceVersion(version, wanted)
	return wanted == "" || err == nil && order >= 0
}

// isWatched reports whether a watch keeps the copy up to date, and opens the watch if it is due.
func (m *Mirror[T]) isWatched(ctx context.Context) bool {
	wasOpen := m.watcher.ended != nil
	switch {
	case m.watcher.running():
		return m.epoch == m.watcher.session.epoch.Load()
	case wasOpen, !m.listed, m.ListsFirst, m.epoch != m.watcher.session.epoch.Load():
		return false
	default:
		return m.watcher.start(ctx, m.version)
	}
}

func (m *Mirror[T]) catchUp(ctx context.Context) bool {
	for limit := time.After(catchUpLimit); ; {
		m.mu.Lock()
		done := reached(m.version, m.expected)
		m.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-m.progressed:
		case <-m.watcher.ended:
			return false
		case <-limit:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (m *Mirror[T]) list(ctx context.Context) error {
	m.watcher.stop()
	isFirst, epoch := m.epoch == 0, m.watcher.session.epoch.Load()
	listed, version, err := List(ctx, m.watcher.session, m.watcher.query, m.parse)
	if m.listed = err == nil; err != nil {
		return err
	}
	items := make(map[string]T, len(listed))
	for _, item := range listed {
		items[keyOf(item)] = item
	}
	m.mu.Lock()
	m.items, m.version = items, version
	m.mu.Unlock()
	if m.epoch = epoch; m.ListsFirst && !isFirst {
		m.watcher.start(ctx, version)
	}
	return nil
}

func (m *Mirror[T]) apply(e event) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Type != watch.Bookmark {
		item, err := m.parse(e.Object)
		if err != nil {
			return err
		}
		if m.items[keyOf(item)] = item; e.Type == watch.Deleted {
			delete(m.items, keyOf(item))
		}
	}
	m.version = e.version
	signal(m.progressed)
	return nil
}

func keyOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
