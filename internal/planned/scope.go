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

	mu      sync.Mutex
	own     map[key]entry
	visible map[key]entry // own and those of after; nil until the first lookup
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

// Enclosing returns the scope of the call that starts a run of several calls: the scope of ctx, or else a new one.
func Enclosing(ctx context.Context, dry bool) *Scope {
	if s := scopeOf(Only(ctx, dry)); s != nil {
		return s
	}
	return &Scope{dry: dry, clock: new(atomic.Int64)}
}

// Child returns the scope for one call of a run. The calls of the scopes in after must have finished.
func (s *Scope) Child(after []*Scope, willBeRead bool) *Scope {
	return &Scope{dry: s.dry, read: s.read || willBeRead, after: append(after, s), clock: s.clock}
}

// Context returns ctx with the scope.
func (s *Scope) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}

// Finish frees the scope's view of the earlier calls. In a long chain of calls, the views would fill the memory.
func (s *Scope) Finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visible = nil
}

// Adopt makes what a finished child has planned part of the scope.
func (s *Scope) Adopt(child *Scope) {
	entries := map[key]entry{}
	child.mergeInto(entries)
	s.mu.Lock()
	defer s.mu.Unlock()
	for k, e := range entries {
		if e.order > s.own[k].order {
			s.store(k, e)
		}
	}
}

// mergeInto adds the scope's own entries to a view, except where the view has later ones.
func (s *Scope) mergeInto(view map[key]entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for k, e := range s.own {
		if e.order > view[k].order {
			view[k] = e
		}
	}
}

// store needs the lock.
func (s *Scope) store(k key, e entry) {
	if s.own == nil {
		s.own = map[key]entry{}
	}
	if s.own[k] = e; s.visible != nil {
		s.visible[k] = e
	}
}

// view needs the lock. It is built at the first lookup, since many calls make none.
func (s *Scope) view() map[key]entry {
	if s.visible != nil {
		return s.visible
	}
	s.visible = map[key]entry{}
	seen := map[*Scope]bool{}
	for pending := slices.Clone(s.after); len(pending) > 0; pending = pending[1:] {
		if earlier := pending[0]; !seen[earlier] {
			seen[earlier], pending = true, append(pending, earlier.after...)
			earlier.mergeInto(s.visible)
		}
	}
	maps.Copy(s.visible, s.own)
	return s.visible
}
