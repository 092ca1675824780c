//go:build integration

package waitfor_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/dockerd"
	"github.com/ensure/ensure/internal/testbed/netns"
	"github.com/ensure/ensure/waitfor"
	"github.com/ensure/ensure/waitfor/waitfortest"
)

func init() {
	childSteps["nobody"] = func(string) {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(65534), syscall.Setuid(65534)); err != nil {
			panic(err)
		}
	}
	// drain waits for a port to drain, and prints each poll's result as JSON.
	childSteps["drain"] = func(port string) {
		number, _ := strconv.Atoi(port)
		report := func(result waitfor.Result) { _ = json.NewEncoder(os.Stdout).Encode(result) }
		if _, err := waitfor.Until(context.Background(), waitfor.Drained{Port: number}, &waitfor.Options{Timeout: 3 * waitLimit, OnAttempt: report}); err != nil {
			panic(err)
		}
	}
}

func shell(t *testing.T, script string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestAPortThatDockerPublishes(t *testing.T) {
	network := dockerd.NewNetwork(t)
	daemon, clientHost := network.StartWithBridge(t, "node"), network.NewHost(t)
	daemon.LoadImage()
	daemon.CLI("run", "--detach", "--name", "web", "--publish", "9090:8080", dockerd.Image)
	var client net.Conn
	waitfortest.Until(t, waitfor.Probe{Name: "the container", Check: func(ctx context.Context) (err error) {
		client, err = clientHost.Dial(ctx, "tcp", daemon.Addr+":9090")
		return err
	}}, nil)
	defer func() { _ = client.Close() }()

	onHost := func(steps ...string) *exec.Cmd {
		cmd := daemon.Shell(`exec "$@"`, childCommand(t, steps...).Args...)
		cmd.Env = append(os.Environ(), childEnv...)
		return cmd
	}
	unprivileged, err := onHost("nobody", "drain=9090").CombinedOutput()
	require.NoError(t, err, "%s", unprivileged)
	assert.Regexp(t, `"met":true.*"warnings":\["port 9090: the connections that NAT forwards.* needs CAP_NET_ADMIN`, string(unprivileged))

	container := daemon.ContainerProc("web")
	inside := []waitfor.Drained{
		{Port: 8080, Counter: waitfor.ProcfsCounter{Root: container}},
		{Port: 8080, Counter: waitfor.NetlinkCounter{Namespace: container + "/ns/net"}},
	}
	for _, drained := range inside {
		hasSockets(t, drained, "1 ESTABLISHED")
	}

	var polls waitfor.Output
	var text strings.Builder
	wait := onHost("drain=9090")
	wait.Stdout = io.MultiWriter(&polls, &text)
	require.NoError(t, wait.Start())
	defer func() { _ = wait.Process.Kill() }()
	waitfortest.Until(t, waitfor.OutputMatches{
		Output: &polls, Pattern: `"attempts":10,"detail":"port 9090 has 1 ESTABLISHED, forwarded by NAT"`, ShowExcerpt: true,
	}, &waitfor.Options{Abort: waitfor.ProcessExited{PID: wait.Process.Pid}})
	require.NoError(t, client.Close())
	require.NoError(t, wait.Wait())
	assert.Regexp(t, `"met":true,"elapsed":\d+,"attempts":\d+}\n$`, text.String())
	for _, drained := range inside {
		assert.Empty(t, play(t, drained).Warnings)
	}
}

// forward makes NAT forward port 8080 of any address to a new listener, in both IP versions.
func forward(t *testing.T) *net.TCPListener {
	shell(t, `for tables in iptables ip6tables; do $tables -t nat -A OUTPUT -p tcp --dport 8080 -j REDIRECT --to-ports 80; done`)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: 80})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// dialled is a listener as its clients know it.
type dialled struct {
	net.Listener
	address string
}

func (d dialled) Addr() net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(d.address)) }

func TestTheStatesOfAForwardedConnection(t *testing.T) {
	netns.Run(t, func() {
		listener := forward(t)
		has := func(want string) {
			t.Helper()
			hasSockets(t, waitfor.Drained{Port: 8080, Counter: waitfor.ConntrackCounter{}, States: []waitfor.TCPState{
				waitfor.Established, waitfor.FinWait1, waitfor.FinWait2, waitfor.CloseWait, waitfor.LastAck, waitfor.TimeWait, waitfor.Close,
			}}, want)
		}
		client, server := connect(t, dialled{listener, "127.0.0.2:8080"})
		client6, server6 := connect(t, dialled{listener, "[::1]:8080"})
		has("2 ESTABLISHED")
		hasSockets(t, waitfor.Drained{Port: 8080, Host: "127.0.0.2"}, "1 ESTABLISHED, forwarded by NAT")
		assert.True(t, check(t, waitfor.Drained{Port: 8080, ExcludeHosts: []string{"localhost"}}).Met)
		assert.True(t, check(t, waitfor.Drained{Port: 8080, Counter: waitfor.ProcfsCounter{}}).Met)
		assert.True(t, check(t, waitfor.Drained{Port: 80, Counter: waitfor.ConntrackCounter{}}).Met)

		require.NoError(t, client.Close())
		has("1 CLOSE_WAIT, 1 ESTABLISHED")
		require.NoError(t, server6.Close())
		has("1 CLOSE_WAIT, 1 FIN_WAIT2")
		play(t, waitfor.Drained{Port: 8080}, func() { require.NoError(t, client6.Close()) })
		require.NoError(t, server.Close())
		has("2 CLOSE")
	})
}

func TestAConnectionToAClusterIPIsNotThisMachines(t *testing.T) {
	netns.Run(t, func() {
		listener := forward(t)
		shell(t, `ip link add out type veth peer name in; ip addr add 192.0.2.1/24 dev out; ip link set out up; ip link set in up`)
		connect(t, dialled{listener, "192.0.2.10:8080"})
		assert.True(t, check(t, waitfor.Drained{Port: 8080}).Met)
		assert.False(t, check(t, waitfor.Drained{Port: 8080, Host: "192.0.2.10"}).Met)

		shell(t, `ip link del out`)
		result := check(t, waitfor.Drained{Port: 8080})
		assert.True(t, result.Met, "with no route at all")
		assert.Empty(t, result.Warnings)
		shell(t, `ip route add local 192.0.2.10 dev lo`)
		assert.False(t, check(t, waitfor.Drained{Port: 8080}).Met)
	})
}
