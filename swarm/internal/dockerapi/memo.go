package dockerapi

import (
	"context"
	"slices"
	"sync"

	"github.com/ensure/ensure/internal/converge"
)

// Memo lets the dry runs of many calls on one swarm read each list once. The zero value is empty.
type Memo struct {
	lists sync.Map // a *lazy by the request's path and query
}

type memoKey struct{}

// Context returns a context whose lists come from the memo. A call that has paused for a retry or a wait reads for itself.
func (m *Memo) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoKey{}, m)
}

func remembered[T any](ctx context.Context, r request, read func() ([]T, error)) ([]T, error) {
	m, ok := ctx.Value(memoKey{}).(*Memo)
	if !ok || converge.Repeating(ctx) {
		return read()
	}
	entry, _ := m.lists.LoadOrStore(r.path+"?"+r.query.Encode(), &lazy[[]T]{turn: make(chan struct{}, 1)})
	items, err := entry.(*lazy[[]T]).get(ctx, false, read)
	return slices.Clone(items), err
}
