package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Resolves holds when a host name has an address. Every poll asks the resolver anew, but the system or a DNS
// server may remember an answer, even the answer that there is no such name, until its time to live ends.
type Resolves struct {
	_ [0]func()

	// Host is the name to resolve. It is required.
	Host string

	// Addresses are IP addresses that must all be among the name's addresses, as after a change of its records.
	Addresses []string

	// Network is "ip", the default, or "ip4" or "ip6" to count the addresses of only one IP version.
	Network string

	// Resolver looks the name up, and can be made to ask a particular DNS server. Nil means [net.DefaultResolver].
	Resolver *net.Resolver

	// PollTimeout limits one lookup. It defaults to 10 seconds.
	PollTimeout time.Duration
}

func (c Resolves) describe(bool) string {
	if len(c.Addresses) > 0 {
		return shownAddress("", c.Host) + " to resolve to " + strings.Join(firstFew(c.Addresses), ", ")
	}
	return shownAddress("", c.Host) + " to resolve"
}

// validate records the condition's problems in w, and returns Addresses parsed.
func (c Resolves) validate(w *wait) (wanted []netip.Addr) {
	if _, err := netip.ParseAddr(c.Host); err == nil {
		w.addProblem("host", "is an IP address, not a name")
	} else if c.Host == "" || strings.ContainsAny(c.Host, ":/@?=[],") || strings.ContainsFunc(c.Host, unicode.IsSpace) {
		w.addProblem("host", `must be one name, such as "db.example.com", without a port or a scheme`)
	} else if strings.Contains("."+c.Host, "..") {
		w.addProblem("host", "has an empty label")
	}
	if !slices.Contains([]string{"", "ip", "ip4", "ip6"}, c.Network) {
		w.addProblem("network", "%q is not ip, ip4 or ip6", c.Network)
	}
	for i, address := range c.Addresses {
		addr, err := netip.ParseAddr(address)
		switch addr = normalizeAddr(addr); {
		case err != nil:
			w.addProblem(itemPath("addresses", i), "%q is not an IP address", address)
		case c.Network == "ip4" && !addr.Is4() || c.Network == "ip6" && addr.Is4():
			w.addProblem(itemPath("addresses", i), "its IP version does not match the network %s", c.Network)
		}
		wanted = append(wanted, addr)
	}
	return wanted
}

func (c Resolves) prepare(_ context.Context, w *wait) *node {
	wanted := c.validate(w)
	return w.limitedLeaf(c.Host, c.PollTimeout, func(ctx context.Context) observation {
		found, err := cmp.Or(c.Resolver, net.DefaultResolver).LookupNetIP(ctx, cmp.Or(c.Network, "ip"), c.Host)
		if failure, ok := errors.AsType[*net.DNSError](err); ok && c.Resolver != nil && c.Resolver.Dial != nil {
			// The error's text names the system's DNS server, even if Dial has connected to another.
			return observation{detail: failure.Err, cause: err, pace: slowPace}
		} else if err != nil {
			return observation{detail: err.Error(), cause: err, pace: slowPace}
		}
		for i, addr := range found {
			found[i] = normalizeAddr(addr)
		}
		if slices.ContainsFunc(wanted, func(addr netip.Addr) bool { return !slices.Contains(found, addr) }) {
			slices.SortFunc(found, netip.Addr.Compare)
			return observation{detail: fmt.Sprint("resolves to ", found), pace: slowPace}
		}
		return observation{met: true}
	})
}
