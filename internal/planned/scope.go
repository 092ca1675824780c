package planned

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Scope holds what one call has planned. The call also sees the scopes of the calls that it comes after, and
// no others, so a plan never depends on which of two parallel calls happened to finish first.
type Scope struct {
	dry   bool
	read  bool // by a later call of the outermost run
	after []*Scope
	clock *atomic.Int64 // of the outermost run

	mu       sync.Mutex
	own      objects
	visible  *view // nil until the first lookup
	finished bool  // so a later call may take the view
}

// objects holds entries by their name, so that listing one group does not read the other groups.
type objects map[group]map[string]entry

// add keeps the later of two entries for one object.
func (o objects) add(g group, name string, e entry) {
	if o[g] == nil {
		o[g] = map[string]entry{}
	}
	if e.order > o[g][name].order {
		o[g][name] = e
	}
}

func (o objects) addAll(more objects) {
	for g, entries := range more {
		for name, e := range entries {
			o.add(g, name, e)
		}
	}
}

// view is the objects of several scopes together.
type view struct {
	objects objects
	scopes  map[*Scope]bool
}

type scopeKey struct{}

func scopeOf(ctx context.Context) *Scope {
	s, _ := ctx.Value(scopeKey{}).(*Scope)
	return s
}

// Only returns a context that keeps its scope only if the scope's run is as dry as the call. A real call must
// not believe a plan, and a real run must not believe a dry call that one of its functions makes.
func Only(ctx context.Context, dry bool) context.Context {
	if s := scopeOf(ctx); s != nil && s.dry != dry {
		return context.WithValue(ctx, scopeKey{}, (*Scope)(nil))
	}
	return ctx
}

// Active reports whether the call is one of several, so that Get can find something.
func Active(ctx context.Context) bool { return scopeOf(ctx) != nil }

// WillBeRead reports whether a later call of the user's batch will see what this call plans. Only then is a
// prediction worth a request.
func WillBeRead(ctx context.Context) bool {
	s := scopeOf(ctx)
	return s != nil && s.read
}

// Enclosing returns the scope of the call that starts a run of several calls: the scope of ctx, or else a new scope.
func Enclosing(ctx context.Context, dry bool) *Scope {
	if s := scopeOf(Only(ctx, dry)); s != nil {
		return s
	}
	return &Scope{dry: dry, clock: new(atomic.Int64), own: objects{}}
}

// Child returns the scope for one call of a run. The calls of the scopes in after must have finished.
func (s *Scope) Child(after []*Scope, willBeRead bool) *Scope {
	return &Scope{dry: s.dry, read: s.read || willBeRead, after: append(after, s), clock: s.clock, own: objects{}}
}

// Context returns ctx with the scope.
func (s *Scope) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}

// Finish marks the end of the scope's call. If a later call will come after it, the scope keeps its view for
// that call to take over. Otherwise each call of a long chain would build a view of the whole chain.
func (s *Scope) Finish(hasSuccessor bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished = true; !hasSuccessor {
		s.visible = nil
	}
}

// Adopt makes what a finished child has planned part of the scope.
func (s *Scope) Adopt(child *Scope) {
	adopted := objects{}
	child.mu.Lock()
	adopted.addAll(child.own)
	child.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.own.addAll(adopted); s.visible != nil {
		s.visible.objects.addAll(adopted)
	}
}

// lookUp returns the visible objects of a group. It needs the lock. The view is built at the first lookup,
// since many calls make none.
func (s *Scope) lookUp(g group) map[string]entry {
	if s.visible == nil {
		v := &view{objects{}, map[*Scope]bool{s: true}}
		for pending := slices.Clone(s.after); len(pending) > 0; pending = pending[1:] {
			if earlier := pending[0]; !v.scopes[earlier] {
				v, pending = earlier.extend(v), append(pending, earlier.after...)
			}
		}
		v.objects.addAll(s.own)
		s.visible = v
	}
	return s.visible.objects[g]
}

// extend returns a view that has both the scope and all that v has.
func (s *Scope) extend(v *view) *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	if spare := s.visible; s.finished && spare != nil {
		s.visible = nil
		spare.objects.addAll(v.objects)
		maps.Copy(spare.scopes, v.scopes)
		return spare
	}
	v.objects.addAll(s.own)
	v.scopes[s] = true
	return v
}
