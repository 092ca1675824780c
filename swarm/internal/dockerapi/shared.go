package dockerapi

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
)

// Share returns a context in which the calls on the objects of one stack share their reads. The objects have the
// label, as in "key=value". Until the first write or poll, each call's first attempt reads one snapshot of the swarm.
// After that, only the waits share: see AwaitPoll.
func Share(ctx context.Context, label string) context.Context {
	shared := &shared{label: label}
	shared.first = shared.newSnapshot(time.Time{})
	return context.WithValue(ctx, sharedKey{}, shared)
}

type (
	sharedKey struct{}
	pollKey   struct{}
)

type shared struct {
	label string
	first *snapshot
	stale atomic.Bool  // the first snapshot is out of date
	size  atomic.Int64 // how many services and tasks the latest poll read

	mu   sync.Mutex
	poll *snapshot // the latest, which may not have started
}

// snapshot holds lists that are each read once, by the first call that needs them. Nobody may modify the lists.
type snapshot struct {
	*shared
	start time.Time // of a poll; zero in the first snapshot

	objects lazy[objects]
	tasks   lazy[map[string][]engine.Task] // by the service's ID
}

// objects has every service and network of the swarm, and the secrets and configs that have the label.
// A poll has only the services that have the label.
type objects struct {
	services []Service // sorted by name
	networks []network.Inspect
	blobs    map[BlobKind][]Blob
}

func (s *shared) newSnapshot(start time.Time) *snapshot {
	created := &snapshot{shared: s, start: start}
	created.objects.turn, created.tasks.turn = make(chan struct{}, 1), make(chan struct{}, 1)
	return created
}

func (s *snapshot) isPoll() bool { return !s.start.IsZero() }

// snapshotOf returns nil if the call must read for itself.
func snapshotOf(ctx context.Context) *snapshot {
	if poll, ok := ctx.Value(pollKey{}).(*snapshot); ok {
		return poll
	}
	if s, ok := ctx.Value(sharedKey{}).(*shared); ok && !s.stale.Load() && !converge.Repeating(ctx) {
		return s.first
	}
	return nil
}

// SharedLabel returns the label that was given to Share, if the call's reads so far have come from the snapshot.
func SharedLabel(ctx context.Context) (label string, ok bool) {
	if s := snapshotOf(ctx); s != nil {
		return s.label, true
	}
	return "", false
}

func noteWrite(ctx context.Context) {
	if s, ok := ctx.Value(sharedKey{}).(*shared); ok {
		s.stale.Store(true)
	}
}

// AwaitPoll waits for the next poll of the calls that share their reads, and returns a context in which services
// and tasks come from that poll. The poll starts after AwaitPoll was called, so it shows every earlier write.
// Outside Share, AwaitPoll returns ctx at once.
func AwaitPoll(ctx context.Context) (context.Context, error) {
	s, ok := ctx.Value(sharedKey{}).(*shared)
	if !ok {
		return ctx, nil
	}
	if first := snapshotOf(ctx); first != nil {
		return context.WithValue(ctx, pollKey{}, first), nil
	}
	s.stale.Store(true)
	poll := s.nextPoll()
	select {
	case <-ctx.Done():
		return ctx, ctx.Err()
	case <-time.After(time.Until(poll.start)):
		return context.WithValue(ctx, pollKey{}, poll), nil
	}
}

func (s *shared) nextPoll() *snapshot {
	const gather, shortest = 20 * time.Millisecond, 250 * time.Millisecond
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); s.poll == nil {
		s.poll = s.newSnapshot(now.Add(gather))
	} else if !now.Before(s.poll.start) {
		due := s.poll.start.Add(max(shortest, PollPause(int(s.size.Load()))))
		s.poll = s.newSnapshot(now.Add(max(gather, due.Sub(now))))
	}
	return s.poll
}

// PollPause returns the least time between two polls of that many objects. It keeps a wait to a small share of a
// core, here and in the manager.
func PollPause(objects int) time.Duration {
	return min(time.Duration(objects)*2*time.Millisecond, 10*time.Second)
}

func (s *snapshot) readObjects(ctx context.Context, c *Client) (objects, error) {
	return s.objects.get(ctx, s.isPoll(), func() (o objects, err error) {
		defer func() {
			slices.SortFunc(o.services, func(a, b Service) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
		}()
		if s.isPoll() {
			o.services, err = c.listServices(ctx, filterQuery("label", s.label))
			s.size.Store(int64(len(o.services)))
			return o, err
		}
		// A daemon whose manager is away lists only its own networks, and reports no error. So the
		// networks are read between two lists that need a manager.
		if o.services, err = c.listServices(ctx, url.Values{}); err == nil {
			o.networks, err = c.listNetworks(ctx)
		}
		o.blobs = map[BlobKind][]Blob{}
		for _, kind := range []BlobKind{Secrets, Configs} {
			if err == nil {
				o.blobs[kind], err = c.listBlobs(ctx, kind, filterQuery("label", s.label))
			}
		}
		return o, err
	})
}

func (s *snapshot) readTasks(ctx context.Context, c *Client) (map[string][]engine.Task, error) {
	return s.tasks.get(ctx, s.isPoll(), func() (map[string][]engine.Task, error) {
		tasks, err := c.listTasks(ctx, filterQuery("label", s.label))
		s.size.Add(int64(len(tasks)))
		byService := map[string][]engine.Task{}
		for _, task := range tasks {
			byService[task.ServiceID] = append(byService[task.ServiceID], task)
		}
		return byService, err
	})
}

// lazy is a value that the first caller reads while the others wait.
type lazy[T any] struct {
	turn  chan struct{} // a lock that a caller can stop waiting for
	done  bool
	value T
	err   error
}

// get keeps a failure too if shareFailure is set, so that many waits do not each ask a daemon that is down.
func (l *lazy[T]) get(ctx context.Context, shareFailure bool, read func() (T, error)) (none T, _ error) {
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	}
	if !l.done {
		l.value, l.err = read()
		l.done = l.err == nil || shareFailure && ctx.Err() == nil
	}
	if l.err != nil {
		return none, l.err
	}
	return l.value, nil
}
