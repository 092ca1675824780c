package dockerd

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/app"
)

// Image holds the tests' program, as its entry point.
const Image = app.Image

// LoadImage gives the daemon Image.
func (d *Daemon) LoadImage() {
	d.tb.Helper()
	packed, err := app.Layer()
	require.NoError(d.tb, err)
	path := filepath.Join(d.dir, "app.tar")
	require.NoError(d.tb, os.WriteFile(path, packed, 0o600))
	d.CLI("import", "--change", `ENTRYPOINT ["/app"]`, path, Image)
}

// CLI runs the docker command against the daemon, and returns its output.
func (d *Daemon) CLI(args ...string) string {
	d.tb.Helper()
	cmd := d.host.Shell(`exec docker "$@"`, append([]string{"--host", "unix://" + d.Socket, "--config", d.dir}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	require.NoError(d.tb, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// Fetch returns what a URL gives on the daemon's host, or "" if it does not answer.
func (d *Daemon) Fetch(url string) string {
	output, _ := d.host.Shell(`exec curl --silent --fail --noproxy '*' --max-time 2 "$1"`, url).Output()
	return string(output)
}
