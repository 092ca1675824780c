package main

import (
	"context"
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/ensure/ensure/waitfor"
)

// ssCounter is a [waitfor.ConnCounter] for any place where its command can run `ss -Htan`: another host, or a container.
type ssCounter struct{ command []string }

func (c ssCounter) CountConns(ctx context.Context, query waitfor.ConnQuery) (map[waitfor.TCPState]int, error) {
	command := slices.Concat(c.command, []string{"ss", "-Htan"})
	var complaint strings.Builder
	process := exec.CommandContext(ctx, command[0], command[1:]...) //nolint:gosec // the user names it
	process.Stderr = &complaint
	listing, err := process.Output()
	if err != nil {
		// A scan that fails must return an error, never a count of zero.
		return nil, fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, strings.TrimSpace(complaint.String()))
	}
	return count(string(listing), query)
}

// count reads lines such as "ESTAB 0 0 192.0.2.1:443 198.51.100.7:50412".
func count(listing string, query waitfor.ConnQuery) (map[waitfor.TCPState]int, error) {
	counts := map[waitfor.TCPState]int{}
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		if len(fields) < 5 {
			return nil, fmt.Errorf("cannot parse the line %q from ss", line)
		}
		state := stateOf(fields[0])
		local, localErr := socketOf(fields[3])
		remote, remoteErr := socketOf(fields[4])
		if localErr != nil || remoteErr != nil {
			return nil, fmt.Errorf("cannot parse the line %q from ss", line)
		}
		if query.Matches(state, local, remote) { // filters by the condition's port, hosts and states
			counts[state]++
		}
	}
	return counts, nil
}

func stateOf(name string) waitfor.TCPState {
	names := strings.NewReplacer("ESTAB", "ESTABLISHED", "UNCONN", "CLOSE", "FIN-WAIT-", "FIN_WAIT", "-", "_")
	return waitfor.TCPState(names.Replace(name))
}

// interfaceName matches the suffix that ss adds to the address of a socket that is bound to an interface.
var interfaceName = regexp.MustCompile(`%[^\]:]*`)

func socketOf(text string) (netip.AddrPort, error) {
	wildcards := strings.NewReplacer("*:", "[::]:", "*", "0")
	return netip.ParseAddrPort(wildcards.Replace(interfaceName.ReplaceAllString(text, "")))
}
