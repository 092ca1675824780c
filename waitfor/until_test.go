package waitfor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

const second = time.Second

// between holds from one time to another, counted from now.
func between(from, to time.Duration) waitfor.Func {
	start := time.Now()
	return func(context.Context) (bool, error) { return time.Since(start) >= from && time.Since(start) < to, nil }
}

func after(d time.Duration) waitfor.Func { return between(d, 1000*time.Hour) }

var never = waitfor.Func(func(context.Context) (bool, error) { return false, nil })

// stuck returns only when its context ends.
var stuck = waitfor.Func(func(ctx context.Context) (bool, error) {
	<-ctx.Done()
	return false, ctx.Err()
})

// These run on a fake clock, so the times are exact.
func TestSchedule(t *testing.T) {
	const no = time.Hour * 100
	for name, c := range map[string]struct {
		opts             waitfor.Options
		deadline, trueAt time.Duration
		met              bool
		elapsed          time.Duration
	}{
		"the first poll is immediate":       {opts: waitfor.Options{Interval: time.Hour}, met: true},
		"a pause is cut at the deadline":    {opts: waitfor.Options{Timeout: 2 * second, Interval: 5 * second}, trueAt: second / 2, met: true, elapsed: 2 * second},
		"a fixed interval":                  {opts: waitfor.Options{Interval: second}, trueAt: 3 * second / 2, met: true, elapsed: 2 * second},
		"a delay":                           {opts: waitfor.Options{Delay: second}, met: true, elapsed: second},
		"a delay counts, but one poll runs": {opts: waitfor.Options{Timeout: 2 * second, Delay: 9 * second}, met: true, elapsed: 2 * second},
		"five minutes by default":           {trueAt: no, elapsed: 5 * time.Minute},
		"or the context's deadline":         {deadline: time.Hour, trueAt: no, elapsed: time.Hour},
		"whichever is first":                {opts: waitfor.Options{Timeout: time.Hour}, deadline: second, trueAt: no, elapsed: second},
		"no limit":                          {opts: waitfor.Options{Timeout: -1, Interval: time.Hour}, trueAt: no, met: true, elapsed: no},
		"the longest limit":                 {opts: waitfor.Options{Timeout: 1<<63 - 1, Interval: second}, trueAt: second, met: true, elapsed: second},
		"a last poll ahead of the context": {
			opts: waitfor.Options{Interval: time.Hour}, deadline: second, trueAt: second / 2, met: true, elapsed: 975 * time.Millisecond,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				if c.deadline > 0 {
					limited, cancel := context.WithTimeout(ctx, c.deadline)
					defer cancel()
					ctx = limited
				}
				result, err := waitfor.Until(ctx, after(c.trueAt), &c.opts)
				assert.Equal(t, c.met, result.Met)
				assert.Equal(t, c.met, err == nil)
				assert.Equal(t, !c.met, errors.Is(err, context.DeadlineExceeded))
				assert.Equal(t, c.elapsed, result.Elapsed)
			})
		})
	}
}

func TestHowAWaitFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := waitfor.Until(t.Context(), never, &waitfor.Options{Timeout: second})
		require.EqualError(t, err, "wait for a function to report true: timed out after 1s; last seen: it reported false")

		opts := &waitfor.Options{Timeout: second, Message: "no database"}
		result, err := waitfor.Until(t.Context(), stuck, opts)
		require.EqualError(t, err, "no database")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 1050*time.Millisecond, result.Elapsed)

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(second/2, cancel)
		result, err = waitfor.Until(ctx, never, opts)
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "cancelled after 500ms")
		assert.Equal(t, second/2, result.Elapsed)

		_, err = waitfor.Until(ctx, after(0), nil)
		require.ErrorIs(t, err, context.Canceled)
		_, err = waitfor.Check(ctx, after(0))
		require.ErrorIs(t, err, context.Canceled)

		broken := errors.New("broken")
		failing := waitfor.Func(func(context.Context) (bool, error) { return true, broken })
		for _, condition := range []waitfor.Condition{failing, waitfor.All{stuck, failing}, waitfor.Any{stuck, failing}, waitfor.All{stuck, waitfor.Any{after(0), failing}}} {
			result, err = waitfor.Until(t.Context(), condition, opts)
			require.ErrorIs(t, err, broken)
			assert.False(t, result.Met)
			assert.Zero(t, result.Elapsed)
		}
	})
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 3*second)
		defer cancel()
		require.NoError(t, waitfor.Sleep(ctx, -1))
		require.NoError(t, waitfor.Sleep(ctx, 2*second))
		require.ErrorIs(t, waitfor.Sleep(ctx, 2*second), context.DeadlineExceeded)
		assert.Equal(t, 3*second, time.Since(start))
	})
}

func TestAllNeedsTheSameRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := &waitfor.Options{Timeout: 9 * second}
		_, err := waitfor.Until(t.Context(), waitfor.All{between(0, second), after(2 * second)}, opts)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		var polls atomic.Int64
		holds := waitfor.Func(func(context.Context) (bool, error) { return polls.Add(1) > 0, nil })
		_, err = waitfor.Until(t.Context(), waitfor.All{holds, waitfor.Any{never, after(5 * second)}}, opts)
		require.NoError(t, err)
		assert.EqualValues(t, 2, polls.Load(), "what holds is left alone until the rest does")
	})
}

// slowly takes d over each poll.
func slowly(d time.Duration, condition waitfor.Func) waitfor.Func {
	return func(ctx context.Context) (bool, error) {
		if err := waitfor.Sleep(ctx, d); err != nil {
			return false, err
		}
		return condition(ctx)
	}
}

func TestAllConfirmsWhatASlowPollHasDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := &waitfor.Options{Timeout: time.Minute}
		_, err := waitfor.Until(t.Context(), waitfor.All{between(0, second), slowly(2*second, after(0))}, opts)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = waitfor.Until(t.Context(), waitfor.All{between(0, second), waitfor.Any{stuck, after(2 * second)}}, opts)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		polls := 0
		stallsOnce := waitfor.Func(func(ctx context.Context) (bool, error) {
			if polls++; polls == 2 {
				return true, waitfor.Sleep(ctx, 3*second)
			}
			return true, nil
		})
		_, err = waitfor.Until(t.Context(), waitfor.All{between(0, second/2), slowly(second/5, after(0)), stallsOnce}, opts)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		result, err := waitfor.Until(t.Context(), waitfor.All{slowly(second, after(0)), slowly(3*second, after(0)), after(0)}, opts)
		require.NoError(t, err)
		assert.Equal(t, 3*second, result.Elapsed)
	})
}

func TestAStuckPollStopsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := waitfor.Until(t.Context(), waitfor.Any{stuck, slowly(2*second, after(5*second))}, nil)
		require.NoError(t, err)
		_, err = waitfor.Until(t.Context(), waitfor.Any{stuck, after(second)}, &waitfor.Options{Timeout: 2 * second, Interval: time.Hour})
		require.NoError(t, err)

		var log bytes.Buffer
		_, err = waitfor.Until(t.Context(), stuck, &waitfor.Options{
			Abort: slowly(2*second, after(11*second)), Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		require.ErrorIs(t, err, waitfor.ErrAborted)
		assert.Equal(t, 2, strings.Count(log.String(), "waiting"))
	})
}

func TestAbortGivesItsCauseAfterOneLastPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var polls atomic.Int64
		counted := waitfor.Func(func(context.Context) (bool, error) { return polls.Add(1) < 0, nil })
		exit := errors.New("exit status 3")
		_, err := waitfor.Until(t.Context(), waitfor.Any{stuck, counted}, &waitfor.Options{
			Abort: waitfor.Func(func(context.Context) (bool, error) { return true, exit }),
		})
		require.ErrorIs(t, err, waitfor.ErrAborted)
		require.ErrorIs(t, err, exit)
		assert.EqualValues(t, 2, polls.Load())
	})

	log := newFile(t)
	log.write("FATAL: no disk\n")()
	_, err := waitfor.Until(t.Context(), log.matching("ready"), &waitfor.Options{Abort: log.matching("FATAL: (.*)")})
	require.ErrorContains(t, err, `which captured ["no disk"]`)
}

func TestAnyIsNotHeldUpByASlowPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := waitfor.Until(t.Context(), waitfor.Any{stuck, after(200 * time.Millisecond)}, nil)
		require.NoError(t, err)
		assert.Equal(t, 200*time.Millisecond, result.Elapsed)

		assert.True(t, check(t, waitfor.Any{stuck, after(0)}).Met)
		assert.False(t, check(t, waitfor.Any{never, after(second)}).Met)
	})
}

func TestCombinedGroups(t *testing.T) {
	log := newFile(t)
	log.write("port 80 pid 7\n")()
	port, pid := log.matching(`port (?P<port>\d+)`), log.matching(`pid (?P<pid>\d+)`)

	all := check(t, waitfor.All{port, &pid})
	assert.Equal(t, []string{"80", "7"}, all.Groups)
	assert.Equal(t, map[string]string{"port": "80", "pid": "7"}, all.NamedGroups)
	assert.Equal(t, []string{"7"}, check(t, waitfor.Any{log.matching("(none)"), pid}).Groups)
}

func TestTimeoutNamesEveryPartThatFailed(t *testing.T) {
	a, b := "127.0.0.1:"+freePort(t), "127.0.0.1:"+freePort(t)
	err := timesOut(t, waitfor.All{waitfor.PortOpen{Address: a}, waitfor.PortOpen{Address: b}, after(0)})
	require.ErrorAs(t, err, new(*net.OpError))
	assert.Regexp(t, "last seen: "+a+": .*refused.*; "+b+": .*refused", err.Error())
}

func TestAbort(t *testing.T) {
	for last, want := range map[string]error{"crashed\n": waitfor.ErrAborted, "ready 1": nil} {
		log := newFile(t)
		log.write("")()
		var opened atomic.Bool
		exited := waitfor.Func(func(context.Context) (bool, error) {
			if opened.Load() {
				log.append(last)() // the producer's last words
				log.rotate()()
				return true, nil
			}
			return false, nil
		})
		result, err := waitfor.Until(t.Context(), log.matching(`ready (\d)`), &waitfor.Options{
			Timeout: waitLimit, Abort: exited, OnAttempt: func(waitfor.Result) { opened.Store(true) },
		})
		require.ErrorIs(t, err, want)
		require.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, want == nil, result.Met)
	}

	synctest.Test(t, func(t *testing.T) {
		result, err := waitfor.Until(t.Context(), stuck, &waitfor.Options{Abort: after(100 * time.Millisecond)})
		require.ErrorContains(t, err, "aborted by a function to report true")
		assert.Equal(t, 1100*time.Millisecond, result.Elapsed)
	})
}

func TestProgressIsLoggedWithoutThePattern(t *testing.T) {
	path := newFile(t).path
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		var attempts []waitfor.Result
		result, err := waitfor.Until(t.Context(), waitfor.All{waitfor.FileMatches{Path: path, Pattern: "plain phrase"}}, &waitfor.Options{
			Timeout: 12 * second, Interval: second, Logger: slog.New(slog.NewTextHandler(&log, nil)),
			OnAttempt: func(result waitfor.Result) { attempts = append(attempts, result) },
		})
		require.ErrorContains(t, err, "to match `plain phrase`")
		assert.Len(t, attempts, 13)
		assert.Equal(t, attempts[12], result)
		assert.Equal(t, 3, strings.Count(log.String(), "does not exist"))
		assert.NotContains(t, log.String(), "plain phrase")
	})
}

// Results get stored, so their JSON is a format.
func TestResultJSON(t *testing.T) {
	const stored = `{"met":true,"elapsed":1000000000,"attempts":2,"detail":"d","groups":["80"],"namedGroups":{"port":"80"},"anyIndexes":[1],"warnings":["w"]}`
	result := waitfor.Result{
		Met: true, Elapsed: second, Attempts: 2, Detail: "d", Groups: []string{"80"}, NamedGroups: map[string]string{"port": "80"},
		AnyIndexes: []int{1}, Warnings: []string{"w"},
	}
	encoded, err := json.Marshal(result)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(encoded))
}
