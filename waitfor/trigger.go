package waitfor

import (
	"sync"
	"sync/atomic"
	"time"
)

// inbox collects the leaves of one wait that events have woken. Adding a leaf never blocks.
type inbox struct {
	mu     sync.Mutex
	leaves []*node
	filled chan struct{} // has a value after a leaf has been added
}

func (i *inbox) add(leaf *node) {
	i.mu.Lock()
	i.leaves = append(i.leaves, leaf)
	i.mu.Unlock()
	select {
	case i.filled <- struct{}{}:
	default:
	}
}

func (i *inbox) take() []*node {
	i.mu.Lock()
	defer i.mu.Unlock()
	leaves := i.leaves
	i.leaves = nil
	return leaves
}

// trigger lets an event on any goroutine end a leaf's pause. Events are only hints: polling still finds every
// change, even if an event is missed.
type trigger struct {
	wait *wait
	leaf *node

	armed, fired atomic.Bool
	busyUntil    time.Time // only the leaf's polls use this
}

// busyPace is for a leaf whose events come too fast to follow.
var busyPace = pace{eventGap, eventGap, &unwatched}

const eventGap, eventBurst = 5 * time.Millisecond, 16

// triggeredLeaf returns a leaf that its trigger can wake.
func (w *wait) triggeredLeaf(poll pollFunc, t *trigger) *node {
	t.wait, t.leaf = w, leaf(poll)
	return t.leaf
}

// arm lets the next event wake the leaf, and reports whether it will. Wake-ups are rate-limited, or a busy
// log would be polled once for each of its lines.
func (t *trigger) arm() bool {
	now := time.Now()
	if t.fired.Swap(false) {
		t.busyUntil = now.Add(max(0, t.busyUntil.Sub(now)) + eventGap)
	}
	armed := t.wait.shares && t.busyUntil.Sub(now) <= eventBurst*eventGap
	t.armed.Store(armed)
	return armed
}

func (t *trigger) fire() {
	if t.armed.Swap(false) {
		t.fired.Store(true)
		t.wait.inbox.add(t.leaf)
	}
}

// groups is a set of members for each key.
type groups[K, M comparable] map[K]map[M]struct{}

func (g groups[K, M]) add(key K, member M) {
	if g[key] == nil {
		g[key] = map[M]struct{}{}
	}
	g[key][member] = struct{}{}
}

func (g groups[K, M]) remove(key K, member M) {
	if delete(g[key], member); len(g[key]) == 0 {
		delete(g, key)
	}
}
