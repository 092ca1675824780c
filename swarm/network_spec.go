package swarm

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// NetworkSpec is the wanted state of an overlay network. An unset field is not compared.
type NetworkSpec struct {
	// Name is required: up to 63 letters, digits, '-' and '_'.
	Name string

	// Subnets is the whole list. If it is empty, Docker picks a subnet from the swarm's pool.
	Subnets []Subnet

	// Attachable lets plain containers join, Internal blocks outside traffic, Encrypted protects the traffic
	// between nodes, IPv6 enables IPv6, and Ingress makes the network the swarm's routing mesh.
	Attachable, Internal, Encrypted, IPv6, Ingress *bool

	// Options are the overlay driver's, such as "com.docker.network.driver.mtu". The network may have other options too.
	Options map[string]string
	// Labels cannot change after the network is created. The network may have other labels too.
	Labels map[string]string
}

// Subnet is a range of a network's addresses.
type Subnet struct {
	_ [0]func()

	// CIDR is required, as in "10.1.0.0/24". With API 1.52 (Docker 29), "0.0.0.0/26" asks for any subnet
	// of that size from the swarm's pool.
	CIDR string `json:"cidr"`
	// Gateway defaults to the subnet's first address.
	Gateway string `json:"gateway,omitempty"`
	// IPRange is the part of the subnet that tasks get addresses from. It defaults to the whole subnet.
	IPRange string `json:"ipRange,omitempty"`
}

const encryptedOption = "encrypted"

func validateNetworkName(problems *errs.Problems, name string) {
	if slices.Contains([]string{network.NetworkHost, network.NetworkBridge, network.NetworkNone, network.NetworkDefault}, name) {
		problems.Add("name", "%q is one of Docker's own networks", name)
	}
}

// Validate returns the [ensure.InvalidError] that [EnsureNetwork] would return for s, or nil. It sends no request.
func (s NetworkSpec) Validate() error {
	var problems errs.Problems
	validateDNSLabel(&problems, s.Name)
	validateNetworkName(&problems, s.Name)
	labelEdit{set: s.Labels}.validate(&problems)
	if value, ok := s.Options[encryptedOption]; ok {
		if on, _ := strconv.ParseBool(cmp.Or(value, "true")); !on || s.Encrypted != nil && !*s.Encrypted {
			problems.Add("options["+encryptedOption+"]", "turns encryption on whatever its value; use Encrypted")
		}
	}
	if ptr.Value(s.Ingress) && ptr.Value(s.Attachable) {
		problems.Add("attachable", "an ingress network cannot be attachable")
	}
	for i, subnet := range s.Subnets {
		subnet.validate(&problems, s.Subnets[:i])
	}
	return problems.Err()
}

func (s Subnet) validate(problems *errs.Problems, earlier []Subnet) {
	prefix, err := netip.ParsePrefix(s.CIDR)
	gateway, _ := netip.ParseAddr(s.Gateway)
	part, _ := netip.ParsePrefix(s.IPRange)
	switch field := "subnets[" + s.CIDR + "]"; {
	case err != nil || prefix != prefix.Masked():
		problems.Add(field+".cidr", "must be a CIDR prefix with no host bits, such as 10.1.0.0/24")
	case s.fromPool() && s.Gateway+s.IPRange != "":
		problems.Add(field, "leaves the addresses to Docker, so it takes no Gateway or IPRange")
	case s.Gateway != "" && !prefix.Contains(gateway):
		problems.Add(field+".gateway", "%q is not an address in the subnet", s.Gateway)
	case s.IPRange != "" && (!prefix.Contains(part.Addr()) || part.Bits() < prefix.Bits()):
		problems.Add(field+".ipRange", "%q is not inside the subnet", s.IPRange)
	case slices.ContainsFunc(earlier, s.overlaps):
		problems.Add(field, "overlaps another subnet of the spec")
	}
}

// prefix is invalid if CIDR is.
func (s Subnet) prefix() netip.Prefix {
	prefix, _ := netip.ParsePrefix(canonical(s.CIDR))
	return prefix
}

// fromPool reports whether the subnet gives only a size.
func (s Subnet) fromPool() bool { return s.prefix().Addr().IsUnspecified() }

func (s Subnet) overlaps(other Subnet) bool {
	return !s.fromPool() && !other.fromPool() && s.prefix().Overlaps(other.prefix())
}

// withPicked returns the spec with each subnet that gives only a size replaced by the live subnet that
// Docker picked for it, if there is one.
func (s NetworkSpec) withPicked(live []Subnet) NetworkSpec {
	picked := filter(live, func(l Subnet) bool { return !slices.ContainsFunc(s.Subnets, l.overlaps) })
	s.Subnets = mapSlice(s.Subnets, func(wanted Subnet) Subnet {
		i := slices.IndexFunc(picked, func(p Subnet) bool {
			return p.prefix().Bits() == wanted.prefix().Bits() && p.prefix().Addr().Is4() == wanted.prefix().Addr().Is4()
		})
		if wanted.fromPool() && i >= 0 {
			wanted.CIDR = picked[i].CIDR
			picked = slices.Delete(picked, i, i+1)
		}
		return wanted
	})
	return s
}

// normal returns a copy of the spec that asks for encryption by Encrypted alone.
func (s NetworkSpec) normal() NetworkSpec {
	if _, ok := s.Options[encryptedOption]; ok {
		s.Encrypted, s.Options = new(true), maps.Clone(s.Options)
		delete(s.Options, encryptedOption)
	}
	return s
}

func (s NetworkSpec) forDaemon() network.CreateOptions {
	options := diff.Overlay(nil, s.Options)
	if ptr.Value(s.Encrypted) {
		options[encryptedOption] = ""
	}
	config := mapSlice(s.Subnets, func(s Subnet) network.IPAMConfig {
		return network.IPAMConfig{Subnet: canonical(s.CIDR), Gateway: canonical(s.Gateway), IPRange: canonical(s.IPRange)}
	})
	return network.CreateOptions{
		Driver: "overlay", Options: options, Labels: s.Labels, IPAM: &network.IPAM{Driver: "default", Config: config},
		Attachable: ptr.Value(s.Attachable), Internal: ptr.Value(s.Internal), EnableIPv6: s.IPv6, Ingress: ptr.Value(s.Ingress),
	}
}

func decodeNetwork(live network.Inspect) NetworkSpec {
	_, encrypted := live.Options[encryptedOption]
	return NetworkSpec{
		Subnets: subnetsOf(live), Options: live.Options, Labels: live.Labels,
		Attachable: &live.Attachable, Internal: &live.Internal, Encrypted: &encrypted, IPv6: &live.EnableIPv6, Ingress: &live.Ingress,
	}
}

// texts returns each setting that is given, by its path.
func (s NetworkSpec) texts() map[string]string {
	texts := map[string]string{"driver": "overlay"}
	for path, flag := range map[string]*bool{
		"attachable": s.Attachable, "internal": s.Internal, "encrypted": s.Encrypted, "ipv6": s.IPv6, "ingress": s.Ingress,
	} {
		if flag != nil {
			texts[path] = strconv.FormatBool(*flag)
		}
	}
	var prefixes []string
	for _, subnet := range s.Subnets {
		prefix := canonical(subnet.CIDR)
		prefixes = append(prefixes, prefix)
		maps.Copy(texts, withoutEmpty(map[string]string{
			"subnets[" + prefix + "].gateway": canonical(subnet.Gateway), "subnets[" + prefix + "].ipRange": canonical(subnet.IPRange),
		}))
	}
	if len(prefixes) > 0 {
		texts["subnets"] = diff.List(slices.Sorted(slices.Values(prefixes)))
	}
	for path, entries := range map[string]map[string]string{"options": s.Options, "labels": s.Labels} {
		for key, value := range entries {
			texts[path+"["+key+"]"] = value
		}
	}
	return texts
}

// canonical spells a prefix or an address as Docker 29 stores it.
func canonical(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		const mappedBits = 96
		if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
		}
		return prefix.String()
	}
	return addressOf(text).host
}
