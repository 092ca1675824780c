package waitfor_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

func TestATimeoutWrapsTheProbesLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused, starting := errors.New("refused"), errors.New("starting\nup")
		start := time.Now()
		probe := waitfor.Probe{Name: "db", Check: func(ctx context.Context) error {
			if err := waitfor.Sleep(ctx, 700*time.Millisecond); err != nil {
				return err
			}
			if time.Since(start) < second {
				return refused
			}
			return starting
		}}
		// The limits cut a poll off at each of its stages.
		for limit := 3 * second; limit < 4*second; limit += 100 * time.Millisecond {
			_, err := waitfor.Until(t.Context(), probe, &waitfor.Options{Timeout: limit})
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorIs(t, err, starting)
			require.NotErrorIs(t, err, refused)
			assert.Regexp(t, `^wait for db to be ready: timed out after .*; last seen: db: starting\\nup$`, err.Error())
		}
		assert.Equal(t, `db: starting\nup`, check(t, probe).Detail)
	})
}

func TestAProbeThatHangsIsCalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		var details []string
		result, err := waitfor.Until(t.Context(), waitfor.Probe{Check: func(ctx context.Context) error {
			if calls++; calls > 1 {
				return nil
			}
			return waitfor.Sleep(ctx, time.Hour)
		}}, &waitfor.Options{OnAttempt: func(result waitfor.Result) { details = append(details, result.Detail) }})
		require.NoError(t, err)
		assert.Equal(t, 11*second, result.Elapsed)
		assert.Equal(t, []string{"a probe: no answer in time: context deadline exceeded", ""}, details)
	})
}

func TestAFunctionThatEndsItsGoroutineEndsTheWait(t *testing.T) {
	exiting := waitfor.Probe{Check: func(context.Context) error { runtime.Goexit(); return nil }}
	_, err := waitfor.Until(t.Context(), waitfor.All{never, exiting}, nil)
	require.ErrorContains(t, err, "runtime.Goexit")
}

func TestALongErrorIsCutShort(t *testing.T) {
	long := errors.New(strings.Repeat("é", 1<<20))
	err := timesOut(t, waitfor.Probe{Check: func(context.Context) error { return long }})
	require.ErrorIs(t, err, long)
	assert.Less(t, len(err.Error()), 2000)
}
