package batch_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

// store is the client of a user's own function. It holds secret values by name.
type store struct {
	mu      sync.Mutex
	values  map[string]string
	written []string
}

func newStore() *store { return &store{values: map[string]string{}} }

type item struct {
	Name  string
	Value ensure.Secret
	Needs string
	Takes time.Duration
	Fails bool
}

func (i *item) Validate() error {
	if i.Name == "" {
		return errBroken
	}
	return nil
}

func ensureItem(ctx context.Context, s *store, spec item, opts *ensure.Options) (ensure.Report, error) {
	report := ensure.Report{Resource: "item " + spec.Name, ResourceKind: "item", ResourceName: spec.Name, Action: ensure.Unchanged, DryRun: opts.DryRun}
	select {
	case <-ctx.Done():
		return report, ctx.Err()
	case <-time.After(spec.Takes):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	value, exists := s.values[spec.Name]
	switch {
	case spec.Fails:
		return report, errBroken
	case exists && value == spec.Value.Reveal():
		return report, nil
	}
	report.Action = map[bool]ensure.Action{false: ensure.Created, true: ensure.Updated}[exists]
	report.Changes = []ensure.Change{{Path: "value", Action: report.Action, Sensitive: true}}
	if _, found := s.values[spec.Needs]; spec.Needs != "" && !found {
		return report, &ensure.NotFoundError{Kind: "item", Name: spec.Needs}
	}
	if !opts.DryRun {
		s.values[spec.Name], s.written = spec.Value.Reveal(), append(s.written, spec.Name)
	}
	return report, nil
}

func (s *store) call(spec item, after ...string) batch.Call {
	return batch.New(spec.Name, ensureItem, s, spec).After(after...)
}

// ends says in a word how each call ended.
func ends(summary batch.Summary) string {
	var words []string
	for _, outcome := range summary.Outcomes {
		switch {
		case outcome.Err != nil:
			words = append(words, "failed")
		case outcome.Skipped != "":
			words = append(words, "skipped")
		default:
			words = append(words, string(outcome.Report.Action))
		}
	}
	return strings.Join(words, " ")
}

func TestCallsRunInParallelAndAfterTheirDependencies(t *testing.T) {
	for parallelism, want := range map[int]struct {
		order []string
		took  time.Duration
	}{0: {[]string{"c", "d", "b", "a"}, 6 * time.Second}, 2: {[]string{"c", "d", "b", "a"}, 6 * time.Second}, 1: {[]string{"b", "c", "a", "d"}, 9 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			s, start := newStore(), time.Now()
			summary, err := batch.Run(t.Context(), []batch.Call{
				s.call(item{Name: "a", Takes: 2 * time.Second}, "b").After("c", "b"), s.call(item{Name: "b", Takes: 4 * time.Second}),
				s.call(item{Name: "c", Takes: time.Second}), s.call(item{Name: "d", Takes: 2 * time.Second}),
			}, &batch.Options{Parallelism: parallelism})
			require.NoError(t, err)
			assert.Equal(t, want.order, s.written)
			assert.Equal(t, want.took, time.Since(start))
			assert.Equal(t, "a", summary.Outcomes[0].Name)
			assert.Equal(t, summary.Outcomes[0].Report, summary.Outcomes[0].Result)
		})
	}
}

func TestSixteenCallsRunAtATimeByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newStore(), time.Now()
		var calls []batch.Call
		for i := range 33 {
			calls = append(calls, s.call(item{Name: fmt.Sprint(i), Takes: time.Second}))
		}
		_, err := batch.Run(t.Context(), calls, nil)
		require.NoError(t, err)
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestAfterLeavesItsReceiverAlone(t *testing.T) {
	s := newStore()
	base := s.call(item{Name: "a"}, "b", "b", "b").After("b")
	good, _ := base.After("b"), base.After("absent")
	_, err := batch.Run(t.Context(), []batch.Call{good, s.call(item{Name: "b"})}, nil)
	require.NoError(t, err)
}

func TestInvalidBatchStartsNothing(t *testing.T) {
	s := newStore()
	summary, err := batch.Run(t.Context(), []batch.Call{
		s.call(item{Name: "fine"}), s.call(item{Name: "twice"}), s.call(item{Name: "twice"}), s.call(item{Name: "lost"}, "typo"),
		s.call(item{Name: "tail"}, "egg"), s.call(item{Name: "hen"}, "egg"), s.call(item{Name: "egg"}, "fine", "hen"),
		batch.New("bad", ensureItem, s, item{}), {},
	}, &batch.Options{Parallelism: -1, Reviewed: "abc"})
	require.ErrorIs(t, err, ensure.ErrInvalid)
	require.ErrorIs(t, err, errBroken)
	invalid, _ := errors.AsType[*ensure.InvalidError](err)
	assert.Equal(t, []ensure.Problem{
		{Field: "options.parallelism", Message: "-1 must not be negative"},
		{Field: "options.reviewed", Message: "a fingerprint can be checked only with its key; set ReviewKey"},
		{Field: "calls[twice]", Message: "two calls have this name"},
		{Field: "calls[8]", Message: "the call has no name"},
		{Field: "calls[lost].after", Message: `there is no call named "typo"`},
		{Field: "calls[egg].after", Message: `the dependencies form a cycle: "egg" after "hen" after "egg"`},
		{Field: "calls[bad]", Message: "broken"},
		{Field: "calls[8]", Message: "the call has no function; make it with New"},
	}, invalid.Problems)
	assert.Empty(t, s.written)
	assert.Equal(t, strings.Repeat("skipped ", 7)+"failed skipped", ends(summary))

	_, err = batch.Run(t.Context(), []batch.Call{s.call(item{Name: "self"}, "self")}, nil)
	require.ErrorContains(t, err, `"self" after "self"`)
}

func TestFailureSkipsCallsAndARerunFinishes(t *testing.T) {
	for keepGoing, want := range map[bool]string{false: "failed skipped skipped created skipped", true: "failed skipped skipped created created"} {
		synctest.Test(t, func(t *testing.T) {
			s := newStore()
			calls := []batch.Call{
				s.call(item{Name: "a", Fails: true}), s.call(item{Name: "b"}, "a"), s.call(item{Name: "c"}, "b"),
				s.call(item{Name: "slow", Takes: time.Second}), s.call(item{Name: "d"}, "slow"),
			}
			summary, err := batch.Run(t.Context(), calls, &batch.Options{KeepGoing: keepGoing})
			require.EqualError(t, err, "a: broken")
			require.ErrorIs(t, err, errBroken)
			assert.Equal(t, want, ends(summary))
			assert.Equal(t, `it comes after "a", which failed`, summary.Outcomes[1].Skipped)
			assert.Equal(t, `it comes after "b", which was skipped`, summary.Outcomes[2].Skipped)

			calls[0] = s.call(item{Name: "a"})
			_, err = batch.Run(t.Context(), calls, nil)
			require.NoError(t, err)
			assert.ElementsMatch(t, []string{"a", "b", "c", "d", "slow"}, s.written)
		})
	}
}

func TestCancellationSaysWhatWasDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		calls := []batch.Call{s.call(item{Name: "a"}), s.call(item{Name: "b", Takes: time.Hour}), s.call(item{Name: "c"})}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		opts := &batch.Options{Parallelism: 1, KeepGoing: true}
		summary, err := batch.Run(ctx, calls, opts)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "created failed skipped", ends(summary))

		summary, err = batch.Run(ctx, calls, opts)
		require.ErrorIs(t, err, context.DeadlineExceeded, "though no call has failed")
		assert.Equal(t, "skipped skipped skipped", ends(summary))
	})
}

func TestCallThatDoesNotReturnHasFailed(t *testing.T) {
	for want, act := range map[string]func(){"panic: oops": func() { panic("oops") }, "ended its goroutine": runtime.Goexit} {
		s, finished := newStore(), 0
		odd := func(context.Context, any, *item, *ensure.Options) (*ensure.Report, error) {
			act()
			return nil, nil
		}
		summary, err := batch.Run(t.Context(), []batch.Call{s.call(item{Name: "a"}), batch.New("odd", odd, nil, nil).After("a")},
			&batch.Options{OnEvent: func(event ensure.Event) { finished = event.Done }})
		require.ErrorContains(t, err, want)
		assert.Equal(t, "created failed", ends(summary))
		assert.Equal(t, 2, finished)
	}
}

func TestPlanCountsOnlyOnWhatEarlierCallsCreate(t *testing.T) {
	s := newStore()
	for name, c := range map[string]struct {
		user        batch.Call
		parallelism int
		ends        string
	}{
		"after its prerequisite": {s.call(item{Name: "user", Needs: "base"}, "middle"), 0, "created"},
		"with a typo":            {s.call(item{Name: "user", Needs: "typo"}, "middle"), 0, "failed"},
		"later only by chance":   {s.call(item{Name: "user", Needs: "base", Takes: time.Second}), 0, "failed"},
		"in turn":                {s.call(item{Name: "user", Needs: "base"}), 1, "created"},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := []batch.Call{s.call(item{Name: "base"}), s.call(item{Name: "middle"}, "base"), c.user}
			summary, err := batch.Run(t.Context(), calls, &batch.Options{DryRun: true, Parallelism: c.parallelism, KeepGoing: true})
			assert.Equal(t, "created created "+c.ends, ends(summary), name)
			assert.Equal(t, c.ends == "failed", errors.Is(err, ensure.ErrNotFound), name)
		})
	}
	assert.Empty(t, s.written)
}

func TestEventsAndOptionsReachEachCall(t *testing.T) {
	var log strings.Builder
	var events []string
	chatty := func(_ context.Context, _, _ struct{}, opts *ensure.Options) (ensure.Report, error) {
		opts.Logger.Info("hello", "retryTimeout", opts.RetryTimeout)
		for _, kind := range []ensure.EventKind{ensure.EventStarted, ensure.EventWaiting, ensure.EventFinished} {
			opts.OnEvent(ensure.Event{Kind: kind, Done: 3, Total: 4})
		}
		return ensure.Report{Resource: "thing", Action: ensure.Updated}, nil
	}
	_, err := batch.Run(t.Context(), []batch.Call{batch.New("a", chatty, struct{}{}, struct{}{}), newStore().call(item{Name: "b", Fails: true}, "a")}, &batch.Options{
		Logger: slog.New(slog.NewTextHandler(&log, nil)), RetryTimeout: time.Minute,
		OnEvent: func(e ensure.Event) {
			events = append(events, fmt.Sprintf("%s %s %d/%d %q %q %v", e.Call, e.Kind, e.Done, e.Total, e.Resource, e.Action, e.Err))
		},
	})
	require.ErrorIs(t, err, errBroken)
	assert.Contains(t, log.String(), "call=a retryTimeout=1m0s")
	assert.Equal(t, []string{
		`a started 0/0 "" "" <nil>`, `a waiting 3/4 "" "" <nil>`, `a finished 1/2 "thing" "updated" <nil>`,
		`b started 0/0 "" "" <nil>`, `b finished 2/2 "item b" "unchanged" broken`,
	}, events)
}
