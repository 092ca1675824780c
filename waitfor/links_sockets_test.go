//go:build !wine

// Wine 8 has no Unix sockets, and it reports success for a symbolic link without making one.

package waitfor_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

func TestLinks(t *testing.T) {
	link, target := newFile(t), newFile(t)
	require.NoError(t, os.Symlink(target.path, link.path))
	assert.True(t, check(t, waitfor.PathAbsent{Path: link.path}).Met)
	play(t, waitfor.PathExists{Path: link.path}, nothing, target.write(""))
	play(t, link.matching("ready"), nothing, target.append("ready\n"))

	// A loop stands for any path that cannot be accessed, and holds for root too.
	target.remove()()
	require.NoError(t, os.Symlink(link.path, target.path))
	for _, condition := range []waitfor.Condition{
		waitfor.PathAbsent{Path: link.path}, waitfor.FileMatches{Path: link.path, Pattern: "a", Absent: true},
	} {
		_, err := waitfor.Check(t.Context(), condition)
		require.ErrorAs(t, err, new(*os.PathError))
		require.ErrorAs(t, timesOut(t, condition), new(*os.PathError))
	}
}

func TestUnixSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "s") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "app.sock")
	open, closed := waitfor.PortOpen{Network: "unix", Address: path, Pattern: "hi"}, waitfor.PortClosed{Network: "unix", Address: path}
	assert.True(t, check(t, closed).Met)

	// A socket's file can be there with nothing accepting.
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	stale.SetUnlinkOnClose(false)
	require.NoError(t, stale.Close())
	assert.True(t, check(t, closed).Met)

	play(t, open, file{t, path}.remove(), func() { serve(t, "unix", path, say("hi")) })
	assert.False(t, check(t, closed).Met)
}
