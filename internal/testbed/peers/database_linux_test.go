//go:build integration

package peers

import (
	"context"
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
	"github.com/ensure/ensure/waitfor/waitfortest"
)

const nobody = 65534 // PostgreSQL refuses to run as root

// serverDir returns a directory that the user nobody can write to.
func serverDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "server") //nolint:usetesting // only its owner can enter TempDir's parent
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chown(dir, nobody, nobody))
	return dir
}

// startServer runs a program until the test ends, and returns options that abort a wait if the program exits.
func startServer(t *testing.T, dir string, output *waitfor.Output, args ...string) (*os.Process, *waitfor.Options) {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	require.NoError(t, cmd.Start(), "scripts/integration installs the servers")
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process, &waitfor.Options{Abort: waitfor.ProcessExited{PID: cmd.Process.Pid}}
}

// lastError returns the error of a wait that times out.
func lastError(t *testing.T, probe waitfor.Probe) error {
	_, err := waitfor.Until(t.Context(), probe, &waitfor.Options{Timeout: 3 * time.Second})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	return err
}

func TestPostgreSQL(t *testing.T) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	require.NotEmpty(t, installed, "scripts/integration installs PostgreSQL")
	bin, dir := installed[0], serverDir(t)
	initdb, _ := startServer(t, dir, new(waitfor.Output), bin+"/initdb", "--no-sync", "--auth=trust", "--username=app", "data")
	waitfortest.Until(t, waitfor.ProcessExited{PID: initdb.Pid}, nil)

	db, err := sql.Open("pgx", "postgres://app@127.0.0.1:5432/postgres?sslmode=disable")
	require.NoError(t, err)
	defer func() { _ = db.Close() }()
	ready := waitfor.Probe{Name: "postgres", Check: db.PingContext}
	require.ErrorIs(t, lastError(t, ready), syscall.ECONNREFUSED)

	// A standby opens its port, but takes no query until it is promoted.
	require.NoError(t, os.WriteFile(dir+"/data/standby.signal", nil, 0o644))
	var log waitfor.Output
	server, whileRunning := startServer(t, dir, &log, bin+"/postgres", "-D", "data", "-k", "", "-c", "hot_standby=off", "-c", "lc_messages=C")
	waitfortest.Until(t, waitfor.PortOpen{Address: "127.0.0.1:5432"}, whileRunning)
	var refusal *pgconn.PgError
	require.ErrorAs(t, lastError(t, ready), &refusal)
	assert.Equal(t, "57P03", refusal.Code, "cannot_connect_now")

	require.NoError(t, os.WriteFile(dir+"/data/promote", nil, 0o644))
	require.NoError(t, server.Signal(syscall.SIGUSR1))
	waitfortest.Until(t, ready, whileRunning)
	_, err = db.ExecContext(t.Context(), "create table t (n int)")
	require.NoError(t, err)
	waitfortest.Until(t, waitfor.All{
		waitfor.OutputMatches{Output: &log, Pattern: "ready to accept connections", ShowExcerpt: true},
		waitfor.Command{Args: []string{bin + "/pg_isready", "--host=127.0.0.1", "--port=5432"}, ShowExcerpt: true},
	}, whileRunning)
}

func TestRedis(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379", MaxRetries: -1})
	defer func() { _ = client.Close() }()
	ready := waitfor.Probe{Name: "redis", Check: func(ctx context.Context) error { return client.Ping(ctx).Err() }}

	// A replica whose primary is away opens its port, but refuses commands.
	server, whileRunning := startServer(t, serverDir(t), new(waitfor.Output),
		"redis-server", "--save", "", "--replicaof", "127.0.0.1", "1", "--replica-serve-stale-data", "no")
	waitfortest.Until(t, waitfor.PortOpen{Address: "127.0.0.1:6379"}, whileRunning)
	require.ErrorContains(t, lastError(t, ready), "last seen: redis: MASTERDOWN")

	require.NoError(t, client.Do(t.Context(), "replicaof", "no", "one").Err())
	waitfortest.Until(t, ready, whileRunning)
	require.NoError(t, client.Set(t.Context(), "key", "value", 0).Err())

	require.NoError(t, server.Signal(syscall.SIGTERM))
	waitfortest.Until(t, waitfor.All{waitfor.ProcessExited{PID: server.Pid}, waitfor.PortClosed{Address: ":6379"}}, nil)
}
