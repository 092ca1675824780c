package main

import (
	"bytes"
	"fmt"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/waitfor"
)

const listing = `LISTEN     0 511  *:443                    *:*
LISTEN     0 4096 127.0.0.53%lo:53         0.0.0.0:*
LISTEN     0 128  [fe80::1]%eth0:22        [::]:*
ESTAB      0 0    192.0.2.1:443            198.51.100.7:50412
ESTAB      0 0    [::ffff:192.0.2.1]:443   [::ffff:10.0.0.9]:50413
FIN-WAIT-2 0 0    [2001:db8::1]:443        [2001:db8::2]:50414
TIME-WAIT  0 0    192.0.2.1:443            198.51.100.7:50415
ESTAB      0 0    192.0.2.1:50416          198.51.100.7:443
`

func TestCount(t *testing.T) {
	counts, err := count(listing, waitfor.ConnQuery{Port: 443, ExcludePeers: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}})
	require.NoError(t, err)
	assert.Equal(t, map[waitfor.TCPState]int{waitfor.Established: 1, waitfor.FinWait2: 1, waitfor.TimeWait: 1}, counts)

	_, err = count("Welcome to web-1, where all logins are recorded\n", waitfor.ConnQuery{Port: 443})
	require.ErrorContains(t, err, "Welcome")
}

// Run as "host FILE", this binary acts as a host: it lists the sockets in the file, and removes one on each run.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "host" {
		m.Run()
		return
	}
	sockets, err := os.ReadFile(os.Args[2])
	if err == nil {
		_, rest, _ := bytes.Cut(sockets, []byte("\n"))
		err = os.WriteFile(os.Args[2], rest, 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(sockets))
}

func TestWaitsUntilTheHostListsNothing(t *testing.T) {
	sockets := filepath.Join(t.TempDir(), "sockets")
	require.NoError(t, os.WriteFile(sockets, []byte(listing), 0o600))

	require.NoError(t, run(t.Context(), []string{"443", os.Args[0], "host", sockets}))
	left, err := os.ReadFile(sockets)
	require.NoError(t, err)
	assert.NotContains(t, string(left), ":443 ")
}

func TestHostThatCannotBeAskedIsNotDrained(t *testing.T) {
	require.ErrorContains(t, run(t.Context(), []string{"443", os.Args[0], "host", "unreadable"}), "open unreadable")
}
