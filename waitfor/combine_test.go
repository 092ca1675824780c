package waitfor_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

func TestAResultSaysWhichPartOfAnAnyHeld(t *testing.T) {
	holds := after(0)
	for _, c := range []struct {
		condition waitfor.Condition
		want      []int
	}{
		{waitfor.All{holds, holds}, nil},
		{waitfor.Any{never, never}, nil},
		{waitfor.Any{never, holds}, []int{1}},
		{waitfor.Any{never, waitfor.Any{holds, never}}, []int{1, 0}},
		{waitfor.All{waitfor.Any{never, never, holds}, holds, waitfor.Any{holds}}, []int{2, 0}},
		{waitfor.Any{waitfor.All{waitfor.Any{holds}, never}, holds}, []int{1}},
	} {
		assert.Equal(t, c.want, check(t, c.condition).AnyIndexes)
	}
}

func TestAllOfThousandsOfFiles(t *testing.T) {
	existing := newFile(t)
	existing.write("")()
	var all waitfor.All
	for range 10_000 {
		all = append(all, waitfor.PathExists{Path: existing.path})
	}
	assert.Equal(t, 1, play(t, all).Attempts)
}

func TestALargeAllPollsEachPartOnlyAFewTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const parts = 2000
		var polls atomic.Int64
		var pool atomic.Int64 // the polls take turns, as on a busy machine, so they never all finish together
		var all waitfor.All
		for range parts {
			all = append(all, waitfor.Func(func(context.Context) (bool, error) {
				polls.Add(1)
				time.Sleep(time.Duration(pool.Add(1)%parts) * 200 * time.Microsecond)
				return true, nil
			}))
		}
		play(t, all)
		assert.LessOrEqual(t, polls.Load(), int64(2*parts))
	})
}

func TestErrorsOfThousandsOfPartsAreShort(t *testing.T) {
	dir, last := t.TempDir(), errors.New("the last part's error")
	synctest.Test(t, func(t *testing.T) {
		var all waitfor.All
		for i := range 100 {
			var inner waitfor.Any
			for j := range 100 {
				inner = append(inner, waitfor.PathExists{Path: filepath.Join(dir, fmt.Sprint(i, "-", j))})
			}
			all = append(all, inner)
		}
		all = append(all, waitfor.Probe{Check: func(context.Context) error { return last }})
		_, err := waitfor.Until(t.Context(), all, &waitfor.Options{Timeout: second, Interval: second})
		require.ErrorIs(t, err, last)
		assert.Regexp(t, `0-0 does not exist; .*; 999\d more$`, err.Error())
		assert.Less(t, len(err.Error()), 4000)
	})
}

func TestAFileWaitRunsOnAFakeClock(t *testing.T) {
	log := newFile(t)
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(10*second, log.write(""))
		assert.InDelta(t, 10*second, play(t, waitfor.PathExists{Path: log.path}).Elapsed, float64(22*time.Millisecond))
	})
}
