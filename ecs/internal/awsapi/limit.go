package awsapi

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ensure/ensure/internal/converge"
)

// Rate is the published rate limit of an operation.
type Rate struct {
	// Group names the operations that share the limit.
	Group            string
	Burst, PerSecond int
	// SendsLate means that a write is sent however long it has waited for its turn. Any other write is
	// planned again after a long wait, since it could undo what another writer did meanwhile.
	SendsLate bool
}

// Limits paces the requests of the calls that share it.
//
// An account's real limit may be higher than the published limit, and a test's server has none. So a few
// requests at a time may exceed a rate, until AWS throttles one of them.
type Limits struct {
	// Rates is keyed by the type of an operation's input. Other operations are not paced.
	Rates map[reflect.Type]Rate

	queues sync.Map // the *queue of each group
}

// queue holds the requests that wait for one rate limit.
type queue struct {
	tokens  *rate.Limiter
	head    chan struct{} // held by the request whose turn is next
	excess  chan struct{} // held by each request in flight that has no token
	reached atomic.Bool   // AWS has throttled a request
}

// pacer is one call's use of the Limits. A call sends one request at a time.
type pacer struct {
	*Limits
	turns map[*queue]int // that the call has waited for, and not used yet
}

type pacerKey struct{}

// Context returns the context for one call, whose requests the limits then pace.
func (l *Limits) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, pacerKey{}, &pacer{l, map[*queue]int{}})
}

// place is where a request waits. The zero value is for a request that is not paced.
type place struct {
	*queue
	rate  Rate
	turns map[*queue]int
}

func placeOf[In any](ctx context.Context) place {
	const mostExcess = 16
	p, ok := ctx.Value(pacerKey{}).(*pacer)
	if !ok {
		return place{}
	}
	r, ok := p.Rates[reflect.TypeFor[In]()]
	if !ok {
		return place{}
	}
	q, _ := p.queues.LoadOrStore(r.Group, &queue{
		tokens: rate.NewLimiter(rate.Limit(r.PerSecond), r.Burst), head: make(chan struct{}, 1), excess: make(chan struct{}, mostExcess),
	})
	return place{q.(*queue), r, p.turns}
}

// AwaitTurns waits until several requests with the input In can be sent without a pause between them.
// It returns at once unless AWS has throttled such a request.
func AwaitTurns[In any](ctx context.Context, requests int) error {
	p := placeOf[In](ctx)
	if p.queue == nil || !p.reached.Load() || p.turns[p.queue] >= requests {
		return nil
	}
	_, err := p.await(ctx, requests-p.turns[p.queue])
	return err
}

// enter waits for a request's turn. The caller must give leave the request's error.
func (p place) enter(ctx context.Context) (leave func(error), err error) {
	if p.queue == nil {
		return func(error) {}, nil
	}
	var exceeds bool
	if p.turns[p.queue] == 0 {
		if exceeds, err = p.await(ctx, 1); err != nil {
			return nil, err
		}
	}
	p.turns[p.queue]--
	return func(err error) {
		if throttled(err) {
			p.reached.Store(true)
			p.tokens.AllowN(time.Now(), max(int(p.tokens.Tokens()), 0)) // another client has spent them
		}
		if exceeds {
			<-p.excess
		}
	}, nil
}

// await adds turns to those of the call, first come, first served. It reports whether it has taken a place in excess.
func (p place) await(ctx context.Context, turns int) (exceeds bool, _ error) {
	const noticeable = 2 * time.Second
	told := make(chan struct{})
	notice := time.AfterFunc(noticeable, func() {
		defer close(told)
		converge.Tell(ctx, converge.Status("waiting for a turn under AWS's rate limit on %s", p.rate.Group))
	})
	defer func() {
		if !notice.Stop() {
			<-told
		}
	}()

	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case p.head <- struct{}{}:
		defer func() { <-p.head }()
	}
	token, excess := p.tokens.ReserveN(time.Now(), turns), p.excess
	if p.reached.Load() {
		excess = nil
	}
	if delay := token.Delay(); delay > 0 {
		select {
		case <-ctx.Done():
			token.Cancel()
			return false, ctx.Err()
		case excess <- struct{}{}:
			token.Cancel()
			exceeds = true
		case <-time.After(delay):
		}
	}
	p.turns[p.queue] += turns
	return exceeds, nil
}

// keepTurn saves a turn that enter has given, for the call's next request.
func (p place) keepTurn() { p.turns[p.queue]++ }
