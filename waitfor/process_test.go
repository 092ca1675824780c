package waitfor_test

import (
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

func TestAZombieHasExitedAndKeepsItsStatus(t *testing.T) {
	child, release := startChild(t, io.Discard, "exit=3")
	exited := waitfor.ProcessExited{PID: child.Process.Pid}
	assert.Contains(t, check(t, exited).Detail, "is running")
	play(t, exited, nothing, release)
	assert.True(t, check(t, exited).Met, "a wait that begins with a zombie")

	var status *exec.ExitError
	require.ErrorAs(t, child.Wait(), &status)
	assert.Equal(t, 3, status.ExitCode())
	assert.True(t, check(t, exited).Met, "a wait that begins with no process")
}

func TestAProcessThatIsReapedDuringTheWait(t *testing.T) {
	child, release := startChild(t, io.Discard)
	play(t, waitfor.ProcessExited{PID: child.Process.Pid}, func() {
		release()
		require.NoError(t, child.Wait())
	})
	require.ErrorContains(t, timesOut(t, waitfor.ProcessExited{PID: os.Getpid()}), "is running")
}

func TestAChildsDeathAbortsTheWaitForItsOutput(t *testing.T) {
	var output waitfor.Output
	child, release := startChild(t, &output, "err=no disk\n", "exit=1")
	release()
	_, err := waitfor.Until(t.Context(), waitfor.OutputMatches{Output: &output, Pattern: "ready"},
		&waitfor.Options{Timeout: waitLimit, Abort: waitfor.ProcessExited{PID: child.Process.Pid}})
	require.ErrorIs(t, err, waitfor.ErrAborted)
}
