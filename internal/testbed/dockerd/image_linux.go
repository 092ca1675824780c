package dockerd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/app"
)

// Image holds the tests' program, as its entry point.
const Image = app.Image

// LoadImage gives the daemon Image.
func (d *Daemon) LoadImage() {
	d.tb.Helper()
	d.importImage(Image)
}

func (d *Daemon) importImage(name string, flags ...string) {
	d.tb.Helper()
	packed, err := app.Layer()
	require.NoError(d.tb, err)
	path := filepath.Join(d.dir, "app.tar")
	require.NoError(d.tb, os.WriteFile(path, packed, 0o600))
	d.CLI(slices.Concat([]string{"import", "--change", `ENTRYPOINT ["/app"]`}, flags, []string{path, name})...)
}

// CLI runs the docker command against the daemon, and returns its standard output.
func (d *Daemon) CLI(args ...string) string {
	d.tb.Helper()
	return d.CLIWith(nil, args...)
}

// CLIWith is CLI with further environment variables.
func (d *Daemon) CLIWith(variables map[string]string, args ...string) string {
	d.tb.Helper()
	cmd := d.host.Shell(`exec docker "$@"`, append([]string{"--host", "unix://" + d.Socket, "--config", d.dir}, args...)...)
	var warnings strings.Builder
	cmd.Env, cmd.Stderr = d.release.environment(), &warnings
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, err := cmd.Output()
	require.NoError(d.tb, err, "%s%s", output, &warnings)
	return strings.TrimSpace(string(output))
}

// Fetch returns what a URL gives on the daemon's host, or "" if it does not answer.
func (d *Daemon) Fetch(url string) string {
	output, _ := d.host.Shell(`exec curl --silent --fail --noproxy '*' --max-time 2 "$1"`, url).Output()
	return string(output)
}

// ContainerProc returns the directory in procfs of a container's first process. The daemon has process IDs of
// its own, so the directory is in the daemon's procfs.
func (d *Daemon) ContainerProc(name string) string {
	d.tb.Helper()
	return fmt.Sprintf("/proc/%d/root/proc/%s", d.process.Pid, d.CLI("inspect", "--format", "{{.State.Pid}}", name))
}
