package swarmtest

import (
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	dockernet "github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"
)

func identifyNetwork(n *dockernet.Inspect) (id, name string) { return n.ID, n.Name }

// builtinNetwork is the swarm's own entry for the network host or bridge, which no list shows.
func builtinNetwork(name string) *dockernet.Inspect {
	return &dockernet.Inspect{Name: name, ID: digest("swarm " + name)[idLength:], Scope: "swarm", Driver: name}
}

// listNetworks answers in every state, with the swarm's networks only if it can.
func (d *daemon) listNetworks(r request) (any, *Fault) {
	networks := []*dockernet.Inspect{
		{Name: "none", ID: digest("none"), Scope: "local", Driver: "null"}, {Name: "host", ID: digest("host"), Scope: "local", Driver: "host"},
	}
	if d.hasQuorum() {
		networks = append(networks, d.cluster.Networks...)
	}
	return keep(networks, func(n *dockernet.Inspect) bool {
		return r.hasLabels(n.Labels) && r.allows("name", func(part string) bool { return strings.Contains(n.Name, part) })
	}), nil
}

func (c *cluster) findNetwork(name string) (*dockernet.Inspect, *Fault) {
	return find("network", append([]*dockernet.Inspect{builtinNetwork("host"), builtinNetwork("bridge")}, c.Networks...), name, identifyNetwork)
}

func (c *cluster) inspectNetwork(r request) (any, *Fault) { return c.findNetwork(r.id) }

func (c *cluster) createNetwork(r request) (any, *Fault) {
	var req dockernet.CreateRequest
	switch failure := r.decode(&req); {
	case failure != nil:
		return nil, failure
	case req.Driver != "overlay":
		return nil, refusal(http.StatusBadRequest, "swarmtest models only overlay networks")
	case slices.ContainsFunc(c.Networks, func(n *dockernet.Inspect) bool { return strings.EqualFold(n.Name, req.Name) }):
		return nil, alreadyExists("network", req.Name)
	}
	return dockernet.CreateResponse{ID: c.addNetwork(req).ID}, nil
}

func (c *cluster) addNetwork(req dockernet.CreateRequest) *dockernet.Inspect {
	const firstVXLAN = 4096
	n := &dockernet.Inspect{
		Name: req.Name, ID: digest(req.Name + strconv.FormatUint(c.index, 10))[idLength:], Scope: "swarm", Labels: req.Labels,
		Internal: req.Internal, Attachable: req.Attachable, Ingress: req.Ingress, EnableIPv6: req.EnableIPv6 != nil && *req.EnableIPv6,
	}
	n.Created = time.Now()
	c.touch(new(engine.Meta))
	var config []dockernet.IPAMConfig
	if req.IPAM != nil {
		config = req.IPAM.Config
	}
	if len(config) == 0 {
		config = []dockernet.IPAMConfig{{Subnet: "0.0.0.0/" + strconv.Itoa(int(c.SubnetSize))}}
	}
	for i := range config {
		config[i].Subnet = c.pick(config[i].Subnet, config[:i])
	}
	// A network that overlaps is accepted all the same, and never allocated.
	if !slices.ContainsFunc(config, func(wanted dockernet.IPAMConfig) bool { return c.taken(wanted.Subnet) }) {
		for i := range config {
			if prefix, _ := netip.ParsePrefix(config[i].Subnet); config[i].Gateway == "" {
				config[i].Gateway = prefix.Addr().Next().String()
			}
		}
		n.Driver, n.IPAM, n.Options = req.Driver, dockernet.IPAM{Driver: "default", Config: config}, notNil(req.Options)
		n.Options["com.docker.network.driver.overlay.vxlanid_list"] = strconv.Itoa(firstVXLAN + len(c.Networks))
	}
	c.Networks = append(c.Networks, n)
	return n
}

// pick returns a free subnet of the swarm's pool if subnet gives only a size, and otherwise subnet itself.
func (c *cluster) pick(subnet string, picked []dockernet.IPAMConfig) string {
	wanted, _ := netip.ParsePrefix(subnet)
	if wanted.Addr() != netip.IPv4Unspecified() {
		return subnet
	}
	for _, text := range c.DefaultAddrPool {
		pool := netip.MustParsePrefix(text).Masked()
		for addr := pool.Addr(); pool.Contains(addr); addr = addr.Next() {
			candidate := netip.PrefixFrom(addr, wanted.Bits())
			if candidate == candidate.Masked() && !c.taken(candidate.String()) && !overlaps(picked, candidate.String()) {
				return candidate.String()
			}
		}
	}
	return subnet
}

func (c *cluster) taken(subnet string) bool {
	return slices.ContainsFunc(c.Networks, func(n *dockernet.Inspect) bool { return overlaps(n.IPAM.Config, subnet) })
}

func overlaps(configs []dockernet.IPAMConfig, subnet string) bool {
	wanted, _ := netip.ParsePrefix(subnet)
	return slices.ContainsFunc(configs, func(config dockernet.IPAMConfig) bool {
		has, _ := netip.ParsePrefix(config.Subnet)
		return has.Overlaps(wanted)
	})
}

func (c *cluster) deleteNetwork(r request) (any, *Fault) {
	n, failure := find("network", c.Networks, r.id, identifyNetwork)
	if failure != nil {
		return nil, failure
	}
	joins := func(a engine.NetworkAttachmentConfig) bool { return a.Target == n.ID }
	for _, s := range c.Services {
		if slices.ContainsFunc(s.Spec.TaskTemplate.Networks, joins) {
			return nil, failedPrecondition("network " + n.ID + " is in use by service " + s.ID)
		}
	}
	for _, t := range c.Tasks {
		if t.live() && slices.ContainsFunc(t.Spec.Networks, joins) {
			return nil, failedPrecondition("network " + n.ID + " is in use by task " + t.ID)
		}
	}
	c.Networks = keep(c.Networks, func(other *dockernet.Inspect) bool { return other != n })
	return nil, nil
}
