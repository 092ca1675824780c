package ecsapi

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
)

// batcher joins the calls that each describe one resource into one request. The first call of a batch sends it.
type batcher[Out any] struct {
	size    int           // the most names that a request takes
	singles *rate.Limiter // the first reads that go at once, each on its own
	polls   *rate.Limiter // keeps polls to half of ECS's rate, so that other clients can still read

	mu   sync.Mutex
	open map[batchKey]*batch[Out]
}

type batchKey struct {
	cluster string
	isPoll  bool
}

type batch[Out any] struct {
	names      []string
	full, done chan struct{}

	// These are set before done is closed.
	output    *Out
	err       error
	abandoned bool // the sender's context has ended, which says nothing about the resources
}

func (b *batcher[Out]) init(size int, limit awsapi.Rate) {
	b.size, b.open = size, map[batchKey]*batch[Out]{}
	b.singles = rate.NewLimiter(rate.Limit(limit.PerSecond)/4, limit.Burst/10)
	b.polls = rate.NewLimiter(rate.Limit(limit.PerSecond)/2, limit.Burst*2/5)
}

// describe returns a response that covers the name, and perhaps other names. The caller may keep only what is its own.
func (b *batcher[Out]) describe(ctx context.Context, f *fleet, cluster, name string, send func(names []string) (*Out, error)) (*Out, error) {
	key := batchKey{cluster, converge.Repeating(ctx)}
	if f.isAlone() || !key.isPoll && b.singles.Allow() {
		return send([]string{name})
	}
	for {
		joined, isFirst := b.join(key, name)
		if isFirst {
			b.send(ctx, key, joined, send)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-joined.done:
		}
		switch {
		case len(joined.names) > 1 && awsapi.Denied(joined.err): // IAM denies the whole request for one resource
			return send([]string{name})
		case !joined.abandoned:
			return joined.output, joined.err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
	}
}

// join never puts a name in a batch twice, since two calls would then share the memory of their results.
func (b *batcher[Out]) join(key batchKey, name string) (_ *batch[Out], isFirst bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	joined := b.open[key]
	if isFirst = joined == nil || slices.Contains(joined.names, name); isFirst {
		joined = &batch[Out]{full: make(chan struct{}), done: make(chan struct{})}
		b.open[key] = joined
	}
	if joined.names = append(joined.names, name); len(joined.names) == b.size {
		close(joined.full)
		delete(b.open, key)
	}
	return joined, isFirst
}

func (b *batcher[Out]) send(ctx context.Context, key batchKey, joined *batch[Out], send func(names []string) (*Out, error)) {
	const gathering = 10 * time.Millisecond
	defer close(joined.done)
	joined.abandoned = true

	var turn time.Duration
	if key.isPoll {
		turn = b.polls.Reserve().Delay()
	}
	ready := joined.full
	if turn > 0 {
		ready = nil
	}
	select {
	case <-ctx.Done():
	case <-ready:
	case <-time.After(max(turn, gathering)):
	}

	b.mu.Lock()
	if b.open[key] == joined {
		delete(b.open, key)
	}
	b.mu.Unlock()
	if ctx.Err() == nil {
		joined.output, joined.err = send(joined.names)
		joined.abandoned = joined.err != nil && ctx.Err() != nil
	}
}
