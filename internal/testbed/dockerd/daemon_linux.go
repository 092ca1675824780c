// Package dockerd runs real Docker daemons for integration tests. Each has network, mount and process
// namespaces of its own, so the machine's own Docker is never touched.
package dockerd

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/hosts"
)

// Network joins daemons to one another, and to nothing else.
type Network struct {
	hosts   *hosts.Network
	release Release
}

// NewNetwork makes a network for daemons of the current release, which lasts until the test ends.
func NewNetwork(tb testing.TB) *Network {
	tb.Helper()
	return Current.NewNetwork(tb)
}

// NewNetwork makes a network for daemons of the release, which lasts until the test ends.
func (r Release) NewNetwork(tb testing.TB) *Network {
	tb.Helper()
	return &Network{hosts.NewNetwork(tb), r}
}

// Daemon is a dockerd on a host of its own.
type Daemon struct {
	// Socket is the path of its API's Unix socket.
	Socket string
	// Addr is its address on the network, on the interface eth0.
	Addr string

	tb       testing.TB
	release  Release
	hostname string
	dir      string
	host     *hosts.Host
	flags    []string
	listener *os.File
	process  *os.Process
	exited   chan struct{}
}

// Start runs a daemon until the test ends. The test fails if its release is not installed.
func (n *Network) Start(tb testing.TB, hostname string) *Daemon {
	tb.Helper()
	d := n.prepare(tb, hostname)
	d.Start()
	return d
}

// StartOn is Start for a daemon that also serves on listener, with further flags.
func (n *Network) StartOn(tb testing.TB, hostname string, listener *net.TCPListener, flags ...string) *Daemon {
	tb.Helper()
	d := n.prepare(tb, hostname)
	file, err := listener.File()
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = file.Close() })
	d.listener, d.flags = file, slices.Concat(d.flags, []string{"--host", "fd://"}, flags)
	d.Start()
	return d
}

// StartWithBridge is Start for a daemon that has its bridge and its iptables rules, and so can publish ports.
func (n *Network) StartWithBridge(tb testing.TB, hostname string) *Daemon {
	tb.Helper()
	d := n.prepare(tb, hostname)
	d.flags = nil
	d.Start()
	return d
}

// NewHost adds a host that runs no daemon, such as a client's.
func (n *Network) NewHost(tb testing.TB) *hosts.Host {
	tb.Helper()
	return n.hosts.NewHost(tb)
}

func (n *Network) prepare(tb testing.TB, hostname string) *Daemon {
	tb.Helper()
	_, err := exec.LookPath("dockerd")
	require.NoError(tb, err, "scripts/integration installs Docker")
	dir, err := os.MkdirTemp("", "dockerd") //nolint:usetesting // TempDir is too long for a socket's path
	require.NoError(tb, err)

	d := &Daemon{Socket: filepath.Join(dir, "docker.sock"), tb: tb, release: n.release, hostname: hostname, dir: dir, host: n.hosts.NewHost(tb)}
	d.Addr, d.flags = d.host.Addr, []string{"--iptables=false", "--bridge", "none"}
	tb.Cleanup(func() {
		d.Kill()
		if tb.Failed() {
			tb.Logf("the end of the log of %s:\n%s", hostname, d.logTail())
		}
		_ = os.RemoveAll(dir)
	})
	return d
}

// boot hides the directories that a daemon shares with others, the default socket's among them.
const boot = `
mount --make-rprivate /
mount -t proc proc /proc
for shared in /run /opt /etc/docker; do
	if [ -d $shared ]; then mount -t tmpfs tmpfs $shared; fi
done
echo "$1" >/proc/sys/kernel/hostname
shift
echo {} >daemon.json
LISTEN_PID=$$ exec dockerd --config-file daemon.json --data-root "$PWD/data" --host "unix://$PWD/docker.sock" \
	--storage-driver vfs "$@"
`

// Start starts a daemon that has exited, with the state that it had, and waits until it answers.
func (d *Daemon) Start() {
	d.tb.Helper()
	log, err := os.OpenFile(filepath.Join(d.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(d.tb, err)
	defer func() { _ = log.Close() }()

	cmd := d.host.Shell(boot, append([]string{d.hostname}, d.flags...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.dir, log, log
	cmd.Env = d.release.environment()
	if d.listener != nil {
		cmd.ExtraFiles, cmd.Env = []*os.File{d.listener}, append(cmd.Env, "LISTEN_FDS=1")
	}
	// As the first process of its namespace, the daemon takes all that it started with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS,
		Pdeathsig:  syscall.SIGKILL,
	}
	require.NoError(d.tb, cmd.Start())
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	require.Eventually(d.tb, func() bool { return d.apiVersion() != "" }, 2*time.Minute, 20*time.Millisecond, "dockerd did not start")
	require.Equal(d.tb, d.release.apiVersion, d.apiVersion(), "this is not Docker %s; scripts/integration installs it", d.release.Name)
}

// Kill ends the daemon as a power cut would.
func (d *Daemon) Kill() {
	if d.process != nil {
		_ = d.process.Kill()
		<-d.exited
	}
}

// Stop asks the daemon to shut down, as a service manager does. The channel closes once it has exited.
func (d *Daemon) Stop() <-chan struct{} {
	d.tb.Helper()
	require.NoError(d.tb, d.process.Signal(syscall.SIGTERM))
	return d.exited
}

// Restart kills the daemon and starts it again.
func (d *Daemon) Restart() {
	d.tb.Helper()
	d.Kill()
	d.Start()
}

// Disconnect drops all packets to and from the daemon's host. Its API stays in reach.
func (d *Daemon) Disconnect() { d.host.Disconnect(d.tb) }

// Reconnect undoes Disconnect.
func (d *Daemon) Reconnect() { d.host.Reconnect(d.tb) }

// Run runs a shell script in the daemon's network namespace.
func (d *Daemon) Run(script string) {
	d.tb.Helper()
	d.host.Run(d.tb, script)
}

// Shell returns a command that runs a shell script in the daemon's network namespace, with args as its "$@".
func (d *Daemon) Shell(script string, args ...string) *exec.Cmd { return d.host.Shell(script, args...) }

// Dial connects to the daemon's API. It suits [http.Transport.DialContext].
func (d *Daemon) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", d.Socket)
}

// DialFromHost connects to an address from the daemon's host. It suits [http.Transport.DialContext].
func (d *Daemon) DialFromHost(ctx context.Context, network, address string) (net.Conn, error) {
	return d.host.Dial(ctx, network, address)
}

// apiVersion is empty until the daemon answers.
func (d *Daemon) apiVersion() string {
	client := http.Client{Transport: &http.Transport{DialContext: d.Dial, DisableKeepAlives: true}}
	response, err := client.Get("http://docker/_ping")
	if err != nil || response.Body.Close() != nil {
		return ""
	}
	return response.Header.Get("Api-Version")
}

func (d *Daemon) logTail() []byte {
	const tail = 2000
	log, _ := os.ReadFile(filepath.Join(d.dir, "log"))
	return log[max(0, len(log)-tail):]
}
