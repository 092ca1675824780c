package waitfor_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

// childVariable makes the test binary act as a small program, so that the tests need no shell.
const childVariable = "WAITFOR_TEST_CHILD"

// childSteps are what the child can do. Each of its arguments is "step" or "step=argument".
var childSteps = map[string]func(argument string){
	"out":   func(text string) { fmt.Print(text) },
	"err":   func(text string) { fmt.Fprint(os.Stderr, text) },
	"env":   func(name string) { fmt.Println(os.Getenv(name)) },
	"hang":  func(string) { time.Sleep(2 * waitLimit) },
	"input": func(string) { _, _ = io.Copy(io.Discard, os.Stdin) },
	"flood": func(string) { fmt.Print(strings.Repeat("filler\n", 1<<20)) },
	"need": func(path string) {
		if _, err := os.Stat(path); err != nil {
			os.Exit(1)
		}
	},
	"exit": func(code string) {
		number, _ := strconv.Atoi(code)
		os.Exit(number)
	},
	// spawn leaves a process behind that holds the child's output, and writes the ID of that process to a file.
	"spawn": func(path string) {
		grandchild := exec.Command(os.Args[0], "hang")
		grandchild.Stdout = os.Stdout
		if grandchild.Start() == nil {
			_ = os.WriteFile(path, fmt.Appendln(nil, grandchild.Process.Pid), 0o600)
		}
	},
}

func runChild(steps []string) {
	for _, step := range steps {
		name, argument, _ := strings.Cut(step, "=")
		childSteps[name](argument)
	}
}

// childEnv also keeps the race detector from pausing for a second at exit.
var childEnv = []string{childVariable + "=1", "GORACE=atexit_sleep_ms=0"}

func childCommand(t *testing.T, steps ...string) waitfor.Command {
	program, err := os.Executable()
	require.NoError(t, err)
	return waitfor.Command{Args: append([]string{program}, steps...), Env: childEnv, PollTimeout: waitLimit}
}

// startChild starts a child that makes its steps once release has been called.
func startChild(t *testing.T, output io.Writer, steps ...string) (child *exec.Cmd, release func()) {
	args := childCommand(t, append([]string{"input"}, steps...)...).Args
	child = exec.CommandContext(t.Context(), args[0], args[1:]...)
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), childEnv...), output, output
	input, err := child.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() })
	return child, func() { require.NoError(t, input.Close()) }
}
