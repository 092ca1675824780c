package waitfor

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	psnet "github.com/shirou/gopsutil/v3/net"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
)

const (
	tableHeader = "  sl  local_address rem_address   st tx_queue rx_queue\n"
	otherRow    = "   0: 0100007F:0016 0100007F:D000 01 00000000:00000000\n"

	littleEndianRows = `   1: 0100007F:1F90 0100007F:D001 01 00000000:00000000
   1: 0100007F:1F90 0100007F:D001 01 00000000:00000000
100000: 0000000000000000FFFF00000100007F:1F90 0000000000000000FFFF00000100007F:D002 06 00000000:00000000
   3: 0200007F:1F90 0100007F:D003 01 00000000:00000000
`
	bigEndianRows = `   1: 7F000001:1F90 7F000001:D001 01 00000000:00000000
   2: 00000000000000000000FFFF7F000001:1F90 00000000000000000000FFFF7F000001:D002 06 00000000:00000000
   3: 0100007F:1F90 7F000001:D003 01 00000000:00000000
`
)

func countTable(tb testing.TB, table []byte, order binary.ByteOrder) (map[TCPState]int, error) {
	tb.Helper()
	t, err := newTally(tb.Context(), ConnQuery{Port: 8080, LocalAddrs: []netip.Addr{netip.MustParseAddr("127.0.0.1")}})
	require.NoError(tb, err)
	return t.counts, t.addTable(tb.Context(), bytes.NewReader(table), order)
}

func TestSocketTableInBothByteOrders(t *testing.T) {
	for order, rows := range map[binary.ByteOrder]string{binary.LittleEndian: littleEndianRows, binary.BigEndian: bigEndianRows} {
		counts, err := countTable(t, []byte(tableHeader+otherRow+rows), order)
		require.NoError(t, err)
		assert.Equal(t, map[TCPState]int{Established: 1, TimeWait: 1}, counts)
	}
}

func TestMalformedSocketTable(t *testing.T) {
	for _, table := range []string{
		"", otherRow, tableHeader + "junk\n", tableHeader + "0: 0100007F:1F90\n", tableHeader + "0: 0100007F:1F90 0100007F:D001 FF\n",
		tableHeader + "0: 01007F:1F90 0100007F:D001 01\n", tableHeader + strings.Repeat("x", 1<<20),
	} {
		_, err := countTable(t, []byte(table), binary.LittleEndian)
		require.Error(t, err, "%.80q", table)
	}
}

func TestAllocationsDoNotGrowWithTheTable(t *testing.T) {
	allocations := func(rows int) float64 {
		table := []byte(tableHeader + strings.Repeat(otherRow, rows) + littleEndianRows)
		return testing.AllocsPerRun(5, func() { _, _ = countTable(t, table, binary.LittleEndian) })
	}
	assert.InDelta(t, allocations(10), allocations(50_000), 2)
}

func TestOnlyTheIPv6TableMayBeMissing(t *testing.T) {
	counter := ProcfsCounter{Root: t.TempDir()}
	_, err := Check(t.Context(), Drained{Port: 22, Counter: counter})
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.Mkdir(filepath.Join(counter.Root, "net"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(counter.Root, "net", "tcp"), []byte(tableHeader+otherRow), 0o600))
	counts, err := counter.CountConns(t.Context(), ConnQuery{Port: 22})
	require.NoError(t, err)
	assert.Equal(t, map[TCPState]int{Established: 1}, counts)

	require.NoError(t, os.Mkdir(filepath.Join(counter.Root, "net", "tcp6"), 0o700))
	_, err = counter.CountConns(t.Context(), ConnQuery{Port: 22})
	require.ErrorContains(t, err, "tcp6")
}

func TestCountersRefuseABadQuery(t *testing.T) {
	for _, counter := range []ConnCounter{ProcfsCounter{}, GopsutilCounter{}, NetlinkCounter{}} {
		_, err := counter.CountConns(t.Context(), ConnQuery{})
		require.ErrorIs(t, err, ensure.ErrInvalid)
	}
}

func TestOtherSystemsSpellings(t *testing.T) {
	for status, want := range map[string]TCPState{
		"SYN_RCVD": SynRecv, "SYN_RECEIVED": SynRecv, "FIN_WAIT_1": FinWait1, "FIN_WAIT_2": FinWait2,
		"CLOSED": Close, "DELETE": Close, "TIME_WAIT": TimeWait,
	} {
		assert.Equal(t, want, portableState(status))
	}
	assert.Equal(t, "0.0.0.0:80", portableSocket(psnet.Addr{IP: "*", Port: 80}).String())
}

func FuzzSocketTable(f *testing.F) {
	for _, rows := range []string{otherRow, littleEndianRows, bigEndianRows} {
		f.Add([]byte(rows))
	}
	f.Fuzz(func(t *testing.T, rows []byte) {
		table := append([]byte(tableHeader), rows...)
		once, err := countTable(t, table, binary.LittleEndian)
		if err != nil {
			return
		}
		// Repeated rows are the same sockets.
		twice, err := countTable(t, append(append(table, '\n'), rows...), binary.LittleEndian)
		require.NoError(t, err)
		require.Equal(t, once, twice)
	})
}
