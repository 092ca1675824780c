package ecs

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/ensure/ensure/internal/old/retry"
)

// batchTurn is a batch's share of a rate limit. The batch waits for all of it at once, so that its
// requests can follow the look at what is in use without a pause.
type batchTurn struct {
	pace     *rate.Limiter
	requests int
	begun    bool
}

// scan keeps the last complete scan if it fails.
func (p *pruneCall) scan(ctx context.Context) error {
	usage, err := scanUsage(ctx, p.client, p.log, p.spec.Family)
	if err == nil {
		p.usage, p.written = usage, false
	}
	return err
}

// send waits for the batch's turn, and makes sure that the revisions are still unused.
func (p *pruneCall) send(ctx context.Context, turn *batchTurn, numbers []int, request func() error) error {
	const usageLifetime = 3 * time.Second // enough for a batch, unless it is throttled
	return patiently(ctx, p.log, func() error {
		outdated := false
		if !turn.begun {
			turn.begun, outdated = true, p.written
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(turn.pace.ReserveN(time.Now(), turn.requests).Delay()):
			}
		}
		if outdated || time.Since(p.usage.at) > usageLifetime {
			if err := p.scan(ctx); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(numbers, func(number int) bool { return p.usage.used[number] }) {
			return retry.Because(retry.Conflict, errors.New("an old revision has come into use"))
		}
		p.written = true
		return request()
	})
}
