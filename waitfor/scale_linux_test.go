package waitfor_test

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

func TestThousandsOfWaitsShareOneInotifyInstance(t *testing.T) {
	instances := func() int {
		_, watches := openDescriptors(t)
		return watches
	}
	require.Eventually(t, func() bool { return instances() == 0 }, waitLimit, time.Millisecond, "earlier tests close theirs in the background")

	var files []file
	var conditions []waitfor.Condition
	dirs, address := []string{t.TempDir(), t.TempDir()}, "127.0.0.1:"+freePort(t)
	for i := range 1000 {
		files = append(files, file{t, filepath.Join(dirs[i%2], fmt.Sprint(i))})
		conditions = append(conditions, waitfor.PathExists{Path: files[i].path})
	}
	for range 50 {
		conditions = append(conditions, waitfor.PortOpen{Address: address})
	}

	var idle, done sync.WaitGroup
	for _, condition := range conditions {
		idle.Add(1)
		done.Go(func() {
			isIdle := sync.OnceFunc(idle.Done)
			defer isIdle()
			_, err := waitfor.Until(t.Context(), condition, &waitfor.Options{OnAttempt: func(result waitfor.Result) {
				if result.Attempts == 2 {
					isIdle()
				}
			}})
			assert.NoError(t, err)
		})
	}
	idle.Wait()
	assert.Equal(t, 1, instances())
	serve(t, "tcp", address, hangUp)
	for _, f := range files {
		f.write("")()
	}
	done.Wait()
}
