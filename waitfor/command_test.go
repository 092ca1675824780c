package waitfor_test

import (
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/waitfor"
)

func TestCommandRunsUntilItSucceeds(t *testing.T) {
	ready := newFile(t)
	command := childCommand(t, "need="+filepath.Base(ready.path), "out=port ", "err=80")
	command.Dir, command.Pattern = filepath.Dir(ready.path), `port (\d+)$`
	assert.Equal(t, []string{"80"}, play(t, command, nothing, ready.write("")).Groups)
}

func TestCommandNeedsBothItsStatusAndItsPattern(t *testing.T) {
	failing := childCommand(t, "out=ready\x1b[2J", "exit=3", "out=hunter2")
	failing.Pattern = "ready"
	assert.Regexp(t, `: exit status 3$`, check(t, failing).Detail)
	failing.ShowExcerpt = true
	assert.Contains(t, check(t, failing).Detail, `: exit status 3, ending "ready\x1b[2J"`)

	_, err := waitfor.Until(t.Context(), failing, &waitfor.Options{Timeout: time.Millisecond})
	require.ErrorContains(t, err, "to succeed and print `ready`")
	assert.NotContains(t, err.Error(), "hunter2")

	flooding := childCommand(t, "out=first\n", "flood")
	flooding.Pattern = "^first$"
	assert.True(t, check(t, flooding).Met)
	flooding.Pattern, flooding.ShowExcerpt = "never", true
	detail := check(t, flooding).Detail
	assert.Contains(t, detail, "printed 7340038 bytes with no match")
	assert.Less(t, len(detail), 500)
}

func TestCommandUsesNoShell(t *testing.T) {
	const text = `$HOME %PATH% "a  b" 'c' ; & | > * \`
	t.Setenv("INHERITED", "kept")
	command := childCommand(t, "env=INHERITED", "env=ADDED", "out="+text)
	command.Env, command.Pattern = append(command.Env, "ADDED=a=b"), `(.*)\n(.*)\n(.*)`
	assert.Equal(t, []string{"kept", "a=b", text}, check(t, command).Groups)
}

func TestACommandThatCannotRunEndsTheWait(t *testing.T) {
	noDir := childCommand(t)
	noDir.Dir = filepath.Join(t.TempDir(), "missing")
	for want, command := range map[string]waitfor.Command{
		"program ensure-no-such-program":   {Args: []string{"ensure-no-such-program"}},
		"program ensure-no-such-program …": {Args: []string{"ensure-no-such-program --password hunter2"}},
		"program PASSWORD …":               {Args: []string{"PASSWORD=hunter2 psql"}},
		"program tabs …":                   {Args: []string{"tabs\thunter2"}},
		"correct [1].args":                 {Args: []string{filepath.Join(t.TempDir(), "missing")}},
		"correct [1].dir":                  noDir,
	} {
		_, err := waitfor.Until(t.Context(), waitfor.All{never, command}, &waitfor.Options{Timeout: waitLimit})
		require.ErrorIs(t, err, ensure.ErrNotFound, want)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// spawned returns a condition on the exit of the process that the child's step "spawn" has left behind.
func spawned(t *testing.T, pidFile file) waitfor.ProcessExited {
	pid, err := strconv.Atoi(play(t, pidFile.matching(`^(\d+)\n`)).Groups[0])
	require.NoError(t, err)
	return waitfor.ProcessExited{PID: pid}
}

func TestACommandLeavesNoProcessBehind(t *testing.T) {
	t.Run("when it exits", func(t *testing.T) {
		pidFile := newFile(t)
		assert.True(t, check(t, childCommand(t, "spawn="+pidFile.path)).Met)
		play(t, spawned(t, pidFile))
	})

	t.Run("when the wait ends", func(t *testing.T) {
		pidFile := newFile(t)
		result := play(t, waitfor.Any{childCommand(t, "spawn="+pidFile.path, "hang"), pidFile.matching(`^\d+\n`)})
		assert.Equal(t, []int{1}, result.AnyIndexes)
		play(t, spawned(t, pidFile))
	})
}

func TestACommandThatHangsIsStopped(t *testing.T) {
	hanging := childCommand(t, "hang")
	hanging.PollTimeout = 100 * time.Millisecond
	assert.Contains(t, check(t, hanging).Detail, "no answer in time")
}
