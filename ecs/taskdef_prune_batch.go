package ecs

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/retry"
)

// batchTurn is a batch's share of a rate limit. The batch waits for its whole share at once, so that its
// requests can follow the scan of what is in use without a pause.
type batchTurn struct {
	pace     *rate.Limiter                    // the prune's own
	await    func(context.Context, int) error // the limit that it shares with other calls
	requests int                              // that are still to be sent
	begun    bool
}

// usage is the revisions of a family that something in the region uses.
type usage struct {
	used  map[int]bool
	at    time.Time // when the scan ended
	spent bool      // a batch has relied on this scan, so the next batch needs a new scan
}

// scan finds what is in use. If it fails, the last complete scan is kept.
func (p *pruneCall) scan(ctx context.Context) error {
	used, err := p.client.RevisionsInUse(ctx, p.spec.Family)
	if err == nil {
		p.usage = usage{used: used, at: time.Now()}
	}
	return err
}

// send waits for the batch's turn, makes sure that the revisions are still unused, and sends the request.
func (p *pruneCall) send(ctx context.Context, turn *batchTurn, numbers []int, request func() converge.Outcome) converge.Outcome {
	const usageLifetime = 3 * time.Second // enough for a batch, unless it is throttled
	defer func() { turn.requests-- }()
	return awsapi.RetryThrottled(ctx, func() converge.Outcome {
		outdated := false
		if !turn.begun {
			turn.begun, outdated = true, p.usage.spent
			select {
			case <-ctx.Done():
				return converge.Failed(ctx.Err())
			case <-time.After(turn.pace.ReserveN(time.Now(), turn.requests).Delay()):
			}
		}
		if err := turn.await(ctx, turn.requests); err != nil {
			return converge.Failed(err)
		}
		if outdated || time.Since(p.usage.at) > usageLifetime {
			if err := p.scan(ctx); err != nil {
				return converge.Failed(err)
			}
		}
		if slices.ContainsFunc(numbers, func(number int) bool { return p.usage.used[number] }) {
			return converge.Retry(retry.Conflict, errors.New("an old revision has come into use"))
		}
		p.usage.spent = true
		return request()
	})
}
