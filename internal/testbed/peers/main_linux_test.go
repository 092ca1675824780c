package peers

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/netns"
)

const role = "ENSURE_PEERS_ROLE"

// TestMain moves into a network namespace, so that the socket table holds only what is put there.
func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(role) {
	case "":
		cmd := self("benchmark", os.Args[1:]...)
		cmd.Stdout = os.Stdout
		netns.Isolate(cmd)
		err = cmd.Run()
	case "benchmark":
		if err = netns.LoopbackUp(); err == nil {
			m.Run()
		}
	default:
		err = holdSockets()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func self(as string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), role+"="+as), os.Stderr
	return cmd
}

// python returns the interpreter that has Ansible.
func python(b *testing.B, args ...string) *exec.Cmd {
	ansible, err := exec.LookPath("ansible")
	require.NoError(b, err, "scripts/benchmark installs Ansible")
	cmd := exec.CommandContext(b.Context(), filepath.Join(filepath.Dir(ansible), "python"), args...)
	cmd.Stderr = os.Stderr
	return cmd
}

// pythonSeconds runs a script that prints a number of seconds.
func pythonSeconds(b *testing.B, script string, args ...string) time.Duration {
	output, err := python(b, append([]string{"-c", script}, args...)...).Output()
	require.NoError(b, err)
	seconds, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	require.NoError(b, err)
	return time.Duration(seconds * float64(time.Second))
}

// ansibleWaitFor runs the module alone, which spares it Ansible's start-up. It returns at the moment
// that the module prints its result.
func ansibleWaitFor(b *testing.B, args map[string]any) error {
	encoded, err := json.Marshal(map[string]any{"ANSIBLE_MODULE_ARGS": args})
	if err != nil {
		return err
	}
	cmd := python(b, "-u", "-m", "ansible.modules.wait_for", string(encoded))
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	b.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), `"failed"`) {
			return errors.New(lines.Text())
		} else if strings.Contains(lines.Text(), `"elapsed"`) {
			return nil
		}
	}
	return errors.New("wait_for printed no result")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// medians times the tasks in turn, again and again, so that all meet the same conditions.
func medians(rounds int, tasks ...func()) []time.Duration {
	samples := make([][]time.Duration, len(tasks))
	for range rounds {
		for i, task := range tasks {
			runtime.GC()
			start := time.Now()
			task()
			samples[i] = append(samples[i], time.Since(start))
		}
	}
	results := make([]time.Duration, len(tasks))
	for i := range results {
		results[i] = median(samples[i])
	}
	return results
}

// report gives our time, and each peer's with how many times longer that is.
func report(b *testing.B, ours time.Duration, peers map[string]time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Seconds()*1000, "ms")
	for name, theirs := range peers {
		b.ReportMetric(theirs.Seconds()*1000, name+"-ms")
		b.ReportMetric(float64(theirs)/float64(ours), name+"-x")
	}
}
