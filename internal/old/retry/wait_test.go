package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/old/retry"
)

var errAway = errors.New("away")

// failFor returns an attempt that fails for the reason until the time has passed.
func failFor(reason retry.Reason, lasts time.Duration) func() error {
	end := time.Now().Add(lasts)
	return func() error {
		if time.Now().Before(end) {
			return retry.Because(reason, errAway)
		}
		return nil
	}
}

func TestOnlyAWaitUnderWayOutlastsItsServer(t *testing.T) {
	for reason, lasts := range map[retry.Reason]time.Duration{
		retry.Unavailable: 9 * time.Minute, retry.ReadThrottled: 9 * time.Minute, retry.Denied: 15 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			require.ErrorIs(t, retry.Do(t.Context(), silent, failFor(reason, lasts)), errAway)

			wait := retry.AsWait(t.Context())
			require.ErrorIs(t, retry.Do(wait, silent, failFor(reason, lasts)), errAway, "the server has never answered")
			retry.Answered(wait)
			require.NoError(t, retry.Do(wait, silent, failFor(reason, lasts)))
			require.NoError(t, retry.Do(retry.UnderWay(t.Context()), silent, failFor(reason, lasts)))
		})
	}
}

func TestFirstDenialIsFinalAndALastingOneEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		require.ErrorIs(t, retry.Do(t.Context(), silent, failFor(retry.Denied, time.Hour)), errAway)
		assert.Zero(t, time.Since(start))

		require.ErrorIs(t, retry.Do(retry.UnderWay(t.Context()), silent, failFor(retry.Denied, time.Hour)), errAway)
		assert.Less(t, time.Since(start), time.Minute)
	})
}

func TestWaitForAnAbsentServerEndsAtItsLimitAndSaysWhatItSaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, attempts := time.Now(), 0
		err := retry.Do(t.Context(), silent, func() error {
			if attempts++; attempts == 1 {
				return retry.Pending("2 of 3 run")
			}
			return retry.Because(retry.Unavailable, errAway)
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "last seen: 2 of 3 run; and then: away")
		assert.InDelta(t, retry.WaitLimit, time.Since(start), float64(2*time.Second))
	})
}
