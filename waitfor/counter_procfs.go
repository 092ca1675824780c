package waitfor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
)

// ProcfsCounter reads Linux's socket tables, net/tcp and net/tcp6. It sees every socket of the
// network namespace, and needs no privilege.
type ProcfsCounter struct {
	_ [0]func()

	// Root is the directory of procfs. Empty means /proc. A process's directory, such as "/proc/1234", selects
	// the network namespace of that process.
	Root string
}

// CountConns implements [ConnCounter]. A missing tcp6 table means that there is no IPv6; any other
// table that is missing or malformed is an error.
func (c ProcfsCounter) CountConns(ctx context.Context, query ConnQuery) (map[TCPState]int, error) {
	t, err := newTally(ctx, query)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(cmp.Or(c.Root, "/proc"), "net")
	if err := t.addTableFile(ctx, filepath.Join(dir, "tcp")); err != nil {
		return nil, err
	}
	if err := t.addTableFile(ctx, filepath.Join(dir, "tcp6")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return t.counts, nil
}

func (t *tally) addTableFile(ctx context.Context, path string) error {
	file, err := os.Open(path) //nolint:gosec // the caller names the root
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := t.addTable(ctx, file, binary.NativeEndian); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// addTable reads a header, and then rows such as "12: 0100007F:1F90 0100007F:D2A4 01 …". It decodes
// only the rows of the query's port, and allocates nothing for the other rows.
func (t *tally) addTable(ctx context.Context, table io.Reader, order binary.ByteOrder) error {
	rows := bufio.NewScanner(table)
	rows.Buffer(make([]byte, 16<<10), 0) // room for a whole page beside a partial row
	if !rows.Scan() || !bytes.Contains(rows.Bytes(), []byte("local_address")) {
		return cmp.Or(rows.Err(), errors.New("this is not a socket table"))
	}
	for line := 2; rows.Scan(); line++ {
		if line%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if row := bytes.TrimLeft(rows.Bytes(), " "); len(row) > 0 && !t.addRow(row, order) {
			return fmt.Errorf("line %d does not describe a socket", line)
		}
	}
	return rows.Err()
}

func (t *tally) addRow(row []byte, order binary.ByteOrder) bool {
	_, row = cutField(row)
	localField, row := cutField(row)
	port, ok := parsePort(localField)
	if !ok || int(port) != t.query.Port {
		return ok
	}

	remoteField, row := cutField(row)
	stateField, _ := cutField(row)
	local, localOK := parseSocket(localField, order)
	remote, remoteOK := parseSocket(remoteField, order)
	var number [1]byte
	if !localOK || !remoteOK || !decodeHex(number[:], stateField) || linuxState(number[0]) == "" {
		return false
	}
	t.add(linuxState(number[0]), local, remote)
	return true
}

func cutField(row []byte) (field, rest []byte) {
	field, rest, _ = bytes.Cut(row, []byte(" "))
	return field, rest
}

const portSuffixLen = len(":1F90")

func parsePort(socket []byte) (uint16, bool) {
	var port [2]byte
	colon := len(socket) - portSuffixLen
	ok := colon > 0 && socket[colon] == ':' && decodeHex(port[:], socket[colon+1:])
	return binary.BigEndian.Uint16(port[:]), ok
}

// parseSocket reads an address, which is printed as 32-bit words of the machine's byte order.
func parseSocket(socket []byte, order binary.ByteOrder) (netip.AddrPort, bool) {
	port, ok := parsePort(socket)
	var buffer [16]byte
	raw := buffer[:min(len(buffer), max(0, len(socket)-portSuffixLen)/2)]
	if !ok || len(raw) != 4 && len(raw) != 16 || !decodeHex(raw, socket[:len(socket)-portSuffixLen]) {
		return netip.AddrPort{}, false
	}
	for word := range slices.Chunk(raw, 4) {
		order.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(addr, port), true
}

// decodeHex decodes digits, and reports whether they are valid and have exactly the length to fill into.
func decodeHex(into, digits []byte) bool {
	if len(digits) != 2*len(into) {
		return false
	}
	_, err := hex.Decode(into, digits)
	return err == nil
}
