package stack

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/go-connections/nat"

	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack/internal/composefile"
)

// attachments makes the service's key a name on each of its networks, except on Docker's own, which take no alias.
func (c *converter) attachments(service *value) (attachments []swarm.Attachment) {
	attach := func(key string, v *value) {
		attachment := swarm.Attachment{
			Name: use(c.networks, "networks", key, v).name, Aliases: v.Get("aliases").Texts(), DriverOptions: v.Get("driver_opts").Settings(),
		}
		if !slices.Contains([]string{"host", "bridge", "none", "default"}, attachment.Name) {
			attachment.Aliases = append(attachment.Aliases, service.Key)
		}
		attachments = append(attachments, attachment)
	}
	for _, entry := range service.Get("networks").Entries() {
		attach(entry.Key, entry)
	}
	if len(attachments) == 0 {
		attach(defaultNetwork, nil)
	}
	slices.SortFunc(attachments, func(a, b swarm.Attachment) int { return cmp.Compare(a.Name, b.Name) })
	return attachments
}

// publishedPorts lets a later file replace a port that has the same published number, or if none is published the same target.
func publishedPorts(list *value) (published []swarm.Port) {
	latest := composefile.Latest(list, portsOf, func(port boundPort) []string {
		if port.Published == 0 {
			return []string{portName(port.Port) + " to " + strconv.Itoa(port.Target)}
		}
		return []string{portName(port.Port)}
	})
	for item, port := range latest {
		if address, err := netip.ParseAddr(strings.Trim(port.address, "[]")); port.address != "" && (err != nil || !address.IsUnspecified()) {
			item.Failf("is bound to %s, but a swarm publishes a port on every address; delete the address if that is what you want", port.address)
		}
		published = append(published, port.Port)
	}
	slices.SortStableFunc(published, func(a, b swarm.Port) int {
		return cmp.Or(cmp.Compare(a.Published, b.Published), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Protocol, b.Protocol))
	})
	return published
}

type boundPort struct {
	swarm.Port
	address string
}

func portsOf(item *value) (expanded []boundPort) {
	const cost = 4 // in values; a range of ports is slow to parse
	var parsed []types.ServicePortConfig
	var longTarget int
	if item.IsMapping() {
		longTarget = ptr.Value(item.Get("target").Int())
		parsed = []types.ServicePortConfig{{
			Name: item.Get("name").Text(), Mode: item.Get("mode").Text(), Protocol: item.Get("protocol").Text(),
			HostIP: item.Get("host_ip").Text(), Published: item.Get("published").Text(),
		}}
	} else if item.Spend(0, 0) {
		var err error
		if parsed, err = types.ParsePortConfig(item.Text()); err != nil {
			item.Failf("%v", err)
		}
	}

	for _, port := range parsed {
		first, last, err := nat.ParsePortRangeToInt(port.Published)
		if err != nil {
			item.Failf("%q is not a port or a range of ports", port.Published)
		}
		for number := first; number <= last && item.Spend(cost, 0); number++ {
			published := swarm.Port{Target: cmp.Or(longTarget, int(port.Target)), Published: number, Protocol: port.Protocol, Mode: port.Mode, Name: port.Name}
			expanded = append(expanded, boundPort{published, port.HostIP})
		}
	}
	return expanded
}

// hosts turns "name=address" or "name:address" into a line of /etc/hosts.
func hosts(list *value) (lines []string) {
	for _, item := range list.Items() {
		if item.Text() == "" {
			continue
		}
		name, address, ok := strings.Cut(item.Text(), "=")
		if !ok {
			name, address, ok = strings.Cut(name, ":")
		}
		if !ok {
			item.Failf("must have the form name=address")
		}
		lines = append(lines, strings.Trim(address, "[]")+" "+name)
	}
	return lines
}
