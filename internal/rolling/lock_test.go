package rolling_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/rolling"
)

func sleeps(d time.Duration) func(context.Context, native) error {
	return func(ctx context.Context, _ native) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestASecondCallerIsRefusedWhileTheFirstIsAlive(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		var first sync.WaitGroup
		first.Go(func() { c.mustMaintain(t, spec{Work: sleeps(time.Minute)}) })
		time.Sleep(40 * time.Second)
		for _, id := range []string{"patch", "other"} {
			for _, opts := range []*ensure.Options{dryRun, nil} {
				_, err := c.maintain(t.Context(), spec{ID: id, MaxUnavailable: 4}, opts)
				require.ErrorIs(t, err, ensure.ErrRefused)
				require.ErrorContains(t, err, "another maintenance is running (patch on ")
			}
		}
		first.Wait()
		assert.Equal(t, workers, c.worked)
		assert.Equal(t, 1, c.mostDrained)
	})
}

func TestCallersThatStartTogether(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				if _, err := c.maintain(t.Context(), spec{}, nil); err != nil {
					assert.ErrorIs(t, err, ensure.ErrRefused)
				}
			})
		}
		callers.Wait()
		assert.Equal(t, workers, c.worked)
		assert.Equal(t, 1, c.mostDrained)
	})
}

func TestADeadCallersLockIsTakenWhateverItsClock(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		inCluster(t, workers[:1], func(t *testing.T, c *cluster) {
			start := time.Now()
			c.hold = rolling.Hold{Holder: "dead", Renewed: start.Add(skew), Duration: time.Minute}
			c.mustMaintain(t, spec{})
			assert.InDelta(t, 61, time.Since(start).Seconds(), 1)
		})
	}
}

func TestAnOutageFreesNoLockAndStopsNoWork(t *testing.T) {
	inCluster(t, workers[:2], func(t *testing.T, c *cluster) {
		var first sync.WaitGroup
		first.Go(func() { c.mustMaintain(t, spec{Work: sleeps(time.Minute)}) })
		time.Sleep(10500 * time.Millisecond)
		time.AfterFunc(time.Second, func() { c.locked(func() { c.away = true }) })
		time.AfterFunc(2*time.Minute, func() { c.locked(func() { c.away = false }) })
		_, err := c.maintain(t.Context(), spec{}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		first.Wait()
		assert.Equal(t, workers[:2], c.worked)
	})
}

func TestALostLockEndsTheCall(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		rival := rolling.Hold{Holder: "rival"}
		time.AfterFunc(5*time.Second, func() { c.locked(func() { c.hold, c.lockVersion = rival, c.lockVersion+1 }) })
		result, err := c.maintain(t.Context(), spec{Work: sleeps(time.Hour)}, nil)
		require.ErrorIs(t, err, ensure.ErrConflict)
		require.NotErrorIs(t, err, context.Canceled, "the caller's context has not ended")
		assert.Equal(t, []string{"a"}, result.Unfinished)
		assert.Equal(t, rival, c.hold)
	})
}

// lockless is a cluster in which the lock cannot be read once broken is set.
type lockless struct {
	*cluster
	broken atomic.Bool
}

func (l *lockless) ReadLock(ctx context.Context) (rolling.Hold, rolling.WriteLock, error) {
	if l.broken.Load() {
		return rolling.Hold{}, nil, errors.New("forbidden")
	}
	return l.cluster.ReadLock(ctx)
}

func TestNothingIsWrittenWhileTheLockIsInDoubt(t *testing.T) {
	inCluster(t, workers, func(t *testing.T, c *cluster) {
		fleet := &lockless{cluster: c}
		s := spec{ID: "patch", Work: func(ctx context.Context, n native) error {
			fleet.broken.Store(true)
			return sleeps(time.Minute)(ctx, n)
		}}
		result, err := rolling.Run(t.Context(), converge.Call{}, fleet, s, s.Validate, nil)
		require.ErrorContains(t, err, "the lock has not been renewed; forbidden")
		assert.Contains(t, c.get("a").Stored[rolling.RecordKey], `"working"`)
		assert.Contains(t, result.Report.Warnings[0], "the lock was not released")
	})
}

// atEveryWrite runs a test for each write of a run, first with the write lost, and then with only its response lost.
func atEveryWrite(t *testing.T, fault func(cancel func()), check func(*testing.T, *cluster, rolling.Result, error)) {
	for n, reached := int64(1), true; reached; n++ {
		for _, arrives := range []bool{false, true} {
			inCluster(t, mixed, func(t *testing.T, c *cluster) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var writes atomic.Int64
				c.onWrite = func(_ context.Context, send func() converge.Outcome) converge.Outcome {
					if writes.Add(1) != n {
						return send()
					}
					if arrives {
						send()
					}
					fault(cancel)
					return converge.Unclear(errAway)
				}
				result, err := c.maintain(ctx, spec{MaxUnavailable: 2}, nil)
				reached, c.onWrite = writes.Load() >= n, nil
				check(t, c, result, err)
				assert.Empty(t, c.drainedNodes())
				assert.LessOrEqual(t, c.mostDrained, 2)
			})
		}
	}
}

func TestCutOffAtEveryWrite(t *testing.T) {
	atEveryWrite(t, func(cancel func()) { cancel() }, func(t *testing.T, c *cluster, _ rolling.Result, _ error) {
		var owed []string
		for _, name := range mixed {
			if stored := c.get(name).Stored; stored[rolling.DoneKey] == "" && stored[rolling.RecordKey] != workedRecord {
				owed = append(owed, name)
			}
		}
		c.worked = nil
		result := c.mustMaintain(t, spec{MaxUnavailable: 2})
		assert.ElementsMatch(t, owed, c.worked)
		assert.ElementsMatch(t, mixed, slices.Concat(result.Maintained, result.AlreadyDone))
	})
}

func TestALostResponseAtEveryWrite(t *testing.T) {
	atEveryWrite(t, func(func()) {}, func(t *testing.T, c *cluster, result rolling.Result, err error) {
		require.NoError(t, err)
		assert.ElementsMatch(t, mixed, c.worked)
		assert.Len(t, result.Report.Changes, 6*len(mixed))
		assert.Empty(t, result.Report.Warnings)
		assert.Zero(t, c.hold)
	})
}
