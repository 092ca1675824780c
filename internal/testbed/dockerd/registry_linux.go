package dockerd

import (
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// The address of a daemon's registry, and the only login that it takes.
const (
	Registry         = "127.0.0.1:5000"
	RegistryUser     = "deploy"
	RegistryPassword = "hunter2"
)

// serveRegistry holds the bcrypt hash of RegistryPassword.
const serveRegistry = `
echo 'deploy:$2b$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm' >htpasswd
cat >config.yml <<END
version: 0.1
storage: {filesystem: {rootdirectory: data}}
auth: {htpasswd: {realm: test, path: htpasswd}}
http: {addr: "$1"}
END
exec docker-registry serve config.yml
`

// StartRegistry runs a registry on the loopback of the daemon's host, until the test ends.
func (d *Daemon) StartRegistry() {
	d.tb.Helper()
	cmd := d.host.Shell(serveRegistry, Registry)
	cmd.Dir, cmd.SysProcAttr = filepath.Join(d.dir, "registry"), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(d.tb, os.Mkdir(cmd.Dir, 0o700))
	require.NoError(d.tb, cmd.Start())
	d.tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	listens := func() bool {
		return d.host.Shell(`exec curl --silent --noproxy '*' "$1"`, "http://"+Registry).Run() == nil
	}
	require.Eventually(d.tb, listens, time.Minute, 50*time.Millisecond, "docker-registry did not start; scripts/integration installs it")
}

// Push puts the tests' program in the registry under a name, and leaves the daemon no copy under that
// name. Each label gives another digest.
func (d *Daemon) Push(name, label string) {
	d.tb.Helper()
	d.importImage(name, "--change", "LABEL build="+label)
	d.CLI("login", "--username", RegistryUser, "--password", RegistryPassword, Registry)
	d.CLI("push", name)
	d.CLI("logout", Registry)
	d.CLI("rmi", name)
}
