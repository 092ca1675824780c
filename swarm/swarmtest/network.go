package swarmtest

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// network is a set of daemons that can reach one another.
type network struct {
	mu         sync.Mutex
	daemons    []*daemon
	ids        int
	failures   map[string]string // the error of each image that fails
	scripts    map[string]script
	completing []string // the images that exit with code 0
}

func (n *network) addDaemon(hostname string) *daemon {
	n.mu.Lock()
	defer n.mu.Unlock()
	addr := netip.MustParseAddr("192.0.2.1")
	for range n.daemons {
		addr = addr.Next()
	}
	d := &daemon{network: n, hostname: hostname, addr: addr.String()}
	n.daemons = append(n.daemons, d)
	return d
}

// advance does what the daemons do in the background. It runs once for each request.
func (n *network) advance() {
	var led []*cluster
	for _, d := range n.daemons {
		d.continueJoin()
		if d.hasQuorum() && !slices.Contains(led, d.cluster) {
			led = append(led, d.cluster)
			d.cluster.reconcile(d)
		}
	}
}

const idLength = 25

// newID gives the same IDs in every run, so that a test can print them.
func (n *network) newID() string {
	n.ids++
	return digest(strconv.Itoa(n.ids))[idLength:]
}

func newSecret() string { return strings.ToLower(rand.Text())[:idLength] }

func digest(text string) string {
	const base = 36
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%050s", new(big.Int).SetBytes(sum[:]).Text(base))
}

// delay counts the requests since something began to be due.
type delay int

// over reports whether it has been due for long enough, and then starts afresh.
func (d *delay) over(due bool) bool {
	const requests = 2
	if *d++; due && *d < requests {
		return false
	}
	*d = 0
	return due
}
