//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs/ecstest"
)

func TestCtrlCDuringARollout(t *testing.T) {
	s := start(t)
	s.ecs.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
	var out strings.Builder
	process := exec.CommandContext(t.Context(), os.Args[0], "apply", "resources.yaml")
	process.Env, process.Stdout = append(os.Environ(), "RUN_AS_CLI=1"), &out
	stderr, err := process.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())

	var last string
	interrupt := sync.OnceFunc(func() { require.NoError(t, process.Process.Signal(os.Interrupt)) })
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if last = lines.Text(); strings.Contains(last, `"ecs deployment prod/web" waiting (`) {
			interrupt()
		}
	}
	require.Error(t, process.Wait())
	assert.Equal(t, exitInterrupted, process.ProcessState.ExitCode())
	assert.Contains(t, last, "interrupted")
	assert.Equal(t, "++x", marks(out.String(), "")[:3], "what was written must be shown")

	s.ecs.SetRollout(ecstest.Rollout{})
	code := run(t.Context(), []string{"apply", "resources.yaml"}, io.Discard, io.Discard)
	assert.Contains(t, []int{exitUnchanged, exitChanged}, code, "the other platforms may or may not have finished")
	assert.Equal(t, "======", marks(cli(t, exitUnchanged, "plan", "resources.yaml")))
}
