// Package planned lets a call see what the calls before it would have written, had the run not been a dry run.
//
// A resource stores its future state with Put, and its reads ask Get and All before they believe the server.
// An object is identified by its Go type, its server and its name. Outside a run of several calls,
// Put stores nothing and Get finds nothing.
package planned

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
)

// group is the objects of one type on one server.
type group struct {
	kind   reflect.Type
	server string
}

// entry is one planned object. Its value is a *T, which is nil for a removal.
type entry struct {
	value any
	order int64
}

// Put records what an object would be. Nil means that it would be removed. Nobody may modify the value afterwards.
func Put[T any](ctx context.Context, server, name string, value *T) {
	if s := scopeOf(ctx); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		g, e := group{reflect.TypeFor[T](), server}, entry{value, s.clock.Add(1)}
		if s.own.add(g, name, e); s.visible != nil {
			s.visible.objects.add(g, name, e)
		}
	}
}

// Get returns what an earlier call has planned for an object, which is nil if it planned a removal.
func Get[T any](ctx context.Context, server, name string) (value *T, ok bool) {
	s := scopeOf(ctx)
	if s == nil {
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.lookUp(group{reflect.TypeFor[T](), server})[name]
	value, _ = found.value.(*T)
	return value, ok
}

// Object is one result of All. Value is nil for a removal.
type Object[T any] struct {
	Name  string
	Value *T
}

// All returns the planned objects of one type on a server, in the order in which they were planned.
func All[T any](ctx context.Context, server string) []Object[T] {
	s := scopeOf(ctx)
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := s.lookUp(group{reflect.TypeFor[T](), server})
	names := slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return cmp.Compare(entries[a].order, entries[b].order) })
	all := make([]Object[T], len(names))
	for i, name := range names {
		all[i] = Object[T]{name, entries[name].value.(*T)}
	}
	return all
}

// Over returns a server's list as it would be: each planned object replaces the live one of its name, or is added.
func Over[T any](ctx context.Context, server string, live []T, name func(T) string) []T {
	all := All[T](ctx, server)
	if len(all) == 0 {
		return live
	}
	replaced := map[string]bool{}
	var added []T
	for _, object := range all {
		if replaced[object.Name] = true; object.Value != nil {
			added = append(added, *object.Value)
		}
	}
	return append(slices.DeleteFunc(slices.Clone(live), func(item T) bool { return replaced[name(item)] }), added...)
}
