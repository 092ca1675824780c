package converge_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

// failing returns a resource whose reads fail for the reason until the time has passed.
func failing(reason retry.Reason, lasts time.Duration, watching bool, attempts *int) planner {
	var clock retry.Stopwatch
	return func(ctx context.Context, _ converge.History) (converge.Plan, error) {
		if *attempts++; watching {
			converge.BeginWait(ctx)
		}
		if clock.Under(lasts) {
			return converge.Plan{}, retry.Because(reason, errBroken)
		}
		return converge.Plan{}, nil
	}
}

func TestBudgets(t *testing.T) {
	for reason, want := range map[retry.Reason]struct {
		attempts int
		within   time.Duration
	}{
		retry.Never: {1, 0}, retry.Denied: {1, 0}, retry.ClientGaveUp: {1, 0},
		retry.WriteFailed:    {5, time.Second},
		retry.ReadFailed:     {5, time.Second},
		retry.NotYetVisible:  {6, 2 * time.Second},
		retry.Transitioning:  {12, 45 * time.Second},
		retry.Conflict:       {12, 45 * time.Second},
		retry.ReadThrottled:  {20, 3 * time.Minute},
		retry.WriteThrottled: {28, 5 * time.Minute},
		retry.Inconsistent:   {25, 3 * time.Minute},
	} {
		attempts := 0
		_, took, err := timed(t, thing, failing(reason, time.Hour, false, &attempts), nil)
		require.ErrorIs(t, err, errBroken)
		assert.Equal(t, reason == retry.Conflict, errors.Is(err, ensure.ErrConflict))
		assert.Equal(t, want.attempts, attempts, reason)
		assert.LessOrEqual(t, took, want.within, reason)
		assert.GreaterOrEqual(t, took, want.within/3, reason)
	}
}

func TestNewRoleIsRetriedByTheClock(t *testing.T) {
	_, took, err := timed(t, thing, failing(retry.NewRole, time.Hour, false, new(int)), nil)
	require.ErrorIs(t, err, errBroken)
	assert.InDelta(t, 15.5, took.Seconds(), 0.5)
}

func TestRetryTimeout(t *testing.T) {
	for _, reason := range []retry.Reason{retry.ReadFailed, retry.WriteFailed, retry.ClientGaveUp} {
		attempts, opts := 0, &ensure.Options{RetryTimeout: time.Minute}
		_, _, err := timed(t, thing, failing(reason, 55*time.Second, false, &attempts), opts)
		require.NoError(t, err)

		_, took, err := timed(t, thing, failing(reason, time.Hour, false, &attempts), opts)
		require.ErrorIs(t, err, errBroken)
		assert.InDelta(t, 61, took.Seconds(), 1)

		attempts, opts.RetryTimeout = 0, -1
		_, _, err = timed(t, thing, failing(reason, time.Hour, false, &attempts), opts)
		require.EqualError(t, err, "thing a: broken")
		assert.Equal(t, 1, attempts)
	}
	_, _, err := timed(t, thing, always(converge.Plan{}), &ensure.Options{RetryTimeout: 30})
	require.ErrorIs(t, err, ensure.ErrInvalid, "30 was meant as seconds")
}

func TestOnlyAWaitThatHasBegunOutlastsItsServer(t *testing.T) {
	for reason, lasts := range map[retry.Reason]time.Duration{
		retry.ReadFailed: 9 * time.Minute, retry.ClientGaveUp: 9 * time.Minute, retry.ReadThrottled: 9 * time.Minute, retry.Denied: 15 * time.Second,
	} {
		_, _, err := timed(t, thing, failing(reason, lasts, false, new(0)), nil)
		require.ErrorIs(t, err, errBroken)
		_, _, err = timed(t, thing, failing(reason, lasts, true, new(0)), dryRun)
		require.ErrorIs(t, err, errBroken)
		_, _, err = timed(t, thing, failing(reason, lasts, true, new(0)), nil)
		require.NoError(t, err)
	}
	_, took, err := timed(t, thing, failing(retry.Denied, time.Hour, true, new(0)), nil)
	require.ErrorIs(t, err, errBroken)
	assert.Less(t, took, time.Minute, "a denial that lasts ends even a wait")
}

type explained struct{ planner }

func (explained) Explain(_ context.Context, err error, timedOut bool) error {
	if timedOut {
		return errs.Reword(err, "too slow: "+err.Error())
	}
	return err
}

func TestWaitEndsAtItsLimit(t *testing.T) {
	for want, c := range map[time.Duration]struct{ timeout, extra time.Duration }{
		10 * time.Minute: {}, 40 * time.Minute: {extra: 30 * time.Minute}, time.Hour: {timeout: time.Hour}, time.Minute: {time.Minute, time.Hour},
	} {
		waits := always(converge.Plan{Wait: converge.Progress{Text: "busy", Extra: c.extra}})
		_, took, err := timed(t, converge.Call{Kind: "thing", Timeout: c.timeout, SlowPolls: true}, explained{waits}, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Regexp(t, "^thing: too slow: .*; last seen: busy$", err.Error())
		assert.Equal(t, want, took)
	}
}

func TestWaitForAnAbsentServerSaysWhatItSaw(t *testing.T) {
	polls := 0
	_, took, err := timed(t, thing, planner(func(context.Context, converge.History) (converge.Plan, error) {
		if polls++; polls == 1 {
			return converge.Plan{Wait: converge.Status("2 of 3 run")}, nil
		}
		return converge.Plan{}, retry.Because(retry.ReadFailed, errs.Refused("away"))
	}), nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NotErrorIs(t, err, ensure.ErrRefused)
	require.ErrorContains(t, err, "last seen: 2 of 3 run; and then: refused: away")
	assert.Equal(t, converge.DefaultWaitLimit, took)
}

func TestWaitPollsOftenLogsLittleAndOutlastsScatteredFailures(t *testing.T) {
	var log strings.Builder
	polls := 0
	_, _, err := timed(t, thing, settler{always(converge.Plan{}), func(converge.History) converge.Outcome {
		if polls++; polls%200 == 0 {
			return converge.Retry(retry.WriteFailed, errBroken)
		}
		return converge.Waiting("still busy")
	}}, &ensure.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Greater(t, polls, 2*int(converge.DefaultWaitLimit.Seconds()))
	assert.InDelta(t, converge.DefaultWaitLimit.Seconds()/30, strings.Count(log.String(), "still busy"), 10)
}

func TestSpentBudgetIsNotRenewedByAnEnclosingLoop(t *testing.T) {
	attempts := 0
	inner := failing(retry.ReadFailed, time.Hour, false, &attempts)
	for _, nested := range []func(context.Context) error{
		func(ctx context.Context) error {
			_, err := converge.Run(ctx, thing, inner, nil)
			return err
		},
		func(ctx context.Context) error {
			return converge.Poll(ctx, func() converge.Outcome {
				_, err := inner(ctx, converge.History{})
				return converge.Failed(err)
			})
		},
	} {
		attempts = 0
		_, _, err := timed(t, thing, planner(func(ctx context.Context, _ converge.History) (converge.Plan, error) {
			return converge.Plan{}, nested(ctx)
		}), nil)
		require.ErrorIs(t, err, errBroken)
		assert.Equal(t, 5, attempts)
	}
}

func TestDryRunWaitsOnlyWhileThePlanIsUndecided(t *testing.T) {
	never := converge.Step{Name: "a", Action: ensure.Removed, Changes: []ensure.Change{{Path: "a"}}} // which has no Write
	polls := 0
	report, _, err := timed(t, thing, planner(func(context.Context, converge.History) (converge.Plan, error) {
		if polls++; polls < 3 {
			return converge.Undecided("starting"), nil
		}
		return converge.Plan{Wait: converge.Status("draining"), Later: []converge.Step{never}}, nil
	}), dryRun)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, diff.Paths(report.Changes))
	assert.Equal(t, []string{"a real run would wait first: draining"}, report.Warnings)

	busy := func(converge.History) converge.Outcome { return converge.Waiting("busy") }
	report, took, err := timed(t, thing, settler{always(converge.Plan{}), busy}, dryRun)
	require.NoError(t, err)
	assert.Zero(t, took)
	assert.Equal(t, []string{"a real run would wait first: busy"}, report.Warnings)

	report, _, err = timed(t, thing, settler{always(steps(never)), busy}, dryRun)
	require.NoError(t, err)
	assert.Empty(t, report.Warnings, "the state before a write says nothing of its effect")
}

func TestEvents(t *testing.T) {
	var events []ensure.Event
	polls := 0
	resource := settler{always(steps(step("a", converge.Retry(retry.Conflict, errBroken)))), func(converge.History) converge.Outcome {
		if polls++; polls > 3 {
			return converge.Done()
		}
		return converge.Outcome{Wait: converge.Progress{Text: "tasks\n", Done: min(polls, 2), Total: 3}}
	}}
	_, _, err := timed(t, thing, resource, &ensure.Options{OnEvent: func(event ensure.Event) {
		assert.Equal(t, "thing a", event.Resource)
		assert.Equal(t, event.Kind == ensure.EventRetrying, errors.Is(event.Err, errBroken) && event.Pause > 0)
		event.Resource, event.Err, event.Pause = "", nil, 0
		events = append(events, event)
	}})
	require.NoError(t, err)
	assert.Equal(t, []ensure.Event{
		{Kind: ensure.EventStarted},
		{Kind: ensure.EventRetrying, Attempt: 1},
		{Kind: ensure.EventWrote, Action: ensure.Updated, Changes: []ensure.Change{{Path: "a"}}},
		{Kind: ensure.EventWaiting, Status: `tasks\n`, Done: 1, Total: 3},
		{Kind: ensure.EventWaiting, Status: `tasks\n`, Done: 2, Total: 3},
		{Kind: ensure.EventFinished, Action: ensure.Updated},
	}, events)
}

func TestWakeShortensOnlyThePauseOfAWait(t *testing.T) {
	call, changes := thing, make(chan struct{})
	close(changes)
	call.Wake = changes

	polls := 0
	_, took, err := timed(t, call, planner(func(context.Context, converge.History) (plan converge.Plan, _ error) {
		if polls++; polls <= 10 {
			plan.Wait = converge.Status("not yet")
		}
		return plan, nil
	}), nil)
	require.NoError(t, err)
	assert.Equal(t, 10*20*time.Millisecond, took)

	attempts := 0
	_, _, err = timed(t, call, failing(retry.ReadFailed, 10*time.Second, true, &attempts), nil)
	require.NoError(t, err)
	assert.Less(t, attempts, 20)
}
