package peers

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/dockerd"
	_ "github.com/ensure/ensure/swarm" // keeps what testdata needs in go.mod
)

// BenchmarkUnchangedSwarm times whole processes that find a real swarm as they want it.
func BenchmarkUnchangedSwarm(b *testing.B) {
	host := "unix://" + dockerd.Oldest.NewNetwork(b).Start(b, "node-1").Socket
	program := build(b, "./testdata/ensurecluster")
	prints(b, "created", program, host)

	times := medians(11,
		func() { prints(b, "unchanged", program, host) },
		func() { playbook(b, "testdata/swarm.yaml", "host="+host) })
	report(b, times[0], map[string]time.Duration{"ansible": times[1]})
}

func build(b *testing.B, pkg string) string {
	program := filepath.Join(b.TempDir(), "program")
	prints(b, "", "go", "build", "-o", program, pkg)
	return program
}

// playbook runs a play on this machine, and requires that it changes nothing.
func playbook(b *testing.B, file, variable string) {
	b.Setenv("ANSIBLE_HOME", b.TempDir())
	prints(b, "changed=0", "ansible-playbook", "--connection", "local", "--inventory", "localhost,", file,
		"--extra-vars", variable, "--extra-vars", "ansible_python_interpreter="+python(b).Path)
}

func prints(b *testing.B, text, program string, args ...string) {
	output, err := exec.CommandContext(b.Context(), program, args...).CombinedOutput()
	require.NoError(b, err, "%s", output)
	require.Contains(b, string(output), text)
}
