package retry_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/retry"
)

var (
	errBusy = errors.New("busy")
	silent  = slog.New(slog.DiscardHandler)
)

func TestBudgets(t *testing.T) {
	for reason, want := range map[retry.Reason]struct {
		attempts int
		within   time.Duration
	}{
		retry.Fault:          {5, time.Second},
		retry.Unavailable:    {5, time.Second},
		retry.Fresh:          {6, 2 * time.Second},
		retry.Passing:        {12, 45 * time.Second},
		retry.Conflict:       {12, 45 * time.Second},
		retry.ReadThrottled:  {20, 3 * time.Minute},
		retry.WriteThrottled: {28, 5 * time.Minute},
		retry.Lag:            {25, 3 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, attempts := time.Now(), 0
			err := retry.Do(t.Context(), silent, func() error {
				attempts++
				return retry.Because(reason, errBusy)
			})
			require.ErrorIs(t, err, errBusy)
			assert.Equal(t, reason == retry.Conflict, errors.Is(err, ensure.ErrConflict))
			assert.Equal(t, want.attempts, attempts)
			assert.Less(t, time.Since(start), want.within)
			assert.Greater(t, time.Since(start), want.within/3)
		})
	}
}

func TestUnmarkedErrorIsFinal(t *testing.T) {
	attempts := 0
	err := retry.Do(t.Context(), silent, func() error {
		attempts++
		return errBusy
	})
	assert.Equal(t, errBusy, err)
	assert.Equal(t, 1, attempts)
}

func TestWaitEndsAtDeadlineOrLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(ctx context.Context) time.Duration {
			start := time.Now()
			err := retry.Do(ctx, silent, func() error { return retry.Because(retry.Wait, errBusy) })
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorContains(t, err, "last seen: busy")
			return time.Since(start)
		}
		assert.InDelta(t, retry.WaitLimit, wait(t.Context()), float64(10*time.Second))

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		assert.Equal(t, time.Hour, wait(ctx))
	})
}

func TestPollLooksOftenLogsLittleAndOutlastsScatteredFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		looks := 0
		err := retry.Do(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), func() error {
			if looks++; looks%200 == 0 {
				return retry.Because(retry.Fault, errors.New("reset"))
			}
			return retry.Pending("still busy")
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Greater(t, looks, 2*int(retry.WaitLimit.Seconds()))
		assert.InDelta(t, retry.WaitLimit.Seconds()/30, strings.Count(log.String(), "still busy"), 10)
	})
}

func TestSpentBudgetIsNotRenewedByAnEnclosingDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		err := retry.Do(t.Context(), silent, func() error {
			return retry.Do(t.Context(), silent, func() error {
				attempts++
				return retry.Because(retry.Fault, errBusy)
			})
		})
		require.ErrorIs(t, err, errBusy)
		assert.Equal(t, 5, attempts)
	})
}
