package swarm

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// NetworkSpec is the wanted state of an overlay network. What is unset is not compared.
type NetworkSpec struct {
	// Name is required: up to 63 letters, digits, '-', '_' and '.'.
	Name string

	// Subnets is the whole list. Without it, Docker picks one from the swarm's pool.
	Subnets []Subnet

	// Attachable lets plain containers join, Internal shuts off the outside, Encrypted protects the traffic
	// between nodes, IPv6 turns that on, and Ingress makes this the swarm's routing mesh.
	Attachable, Internal, Encrypted, IPv6, Ingress *bool

	// Options are the overlay driver's, such as "com.docker.network.driver.mtu". The network may have others.
	Options map[string]string
	// Labels cannot change either. The network may have others.
	Labels map[string]string
}

// Subnet is a range of a network's addresses.
type Subnet struct {
	_ [0]func()

	// CIDR is required, as in "10.1.0.0/24".
	CIDR string `json:"cidr"`
	// Gateway defaults to its first address.
	Gateway string `json:"gateway,omitempty"`
	// IPRange is the part that tasks get addresses from, and defaults to all of it.
	IPRange string `json:"ipRange,omitempty"`
}

const encryptedOption = "encrypted"

func validateNetworkName(faults *fault.List, name string) {
	const maxLength = 63
	validateBlobName(faults, "Name", name, maxLength)
	if slices.Contains([]string{network.NetworkHost, network.NetworkBridge, network.NetworkNone, network.NetworkDefault}, name) {
		faults.Addf("Name %q is one of Docker's own", name)
	}
}

func (s NetworkSpec) validate(faults *fault.List) {
	validateNetworkName(faults, s.Name)
	labelEdit{set: s.Labels}.validate(faults)
	if _, ok := s.Options[encryptedOption]; ok {
		faults.Addf("the option %q turns encryption on whatever its value; use Encrypted", encryptedOption)
	}
	var earlier []netip.Prefix
	for _, subnet := range s.Subnets {
		prefix, err := netip.ParsePrefix(subnet.CIDR)
		gateway, _ := netip.ParseAddr(subnet.Gateway)
		part, _ := netip.ParsePrefix(subnet.IPRange)
		switch {
		case err != nil || prefix != prefix.Masked():
			faults.Addf("Subnets %q must be a CIDR prefix with no host bits, such as 10.1.0.0/24", subnet.CIDR)
		case subnet.Gateway != "" && !prefix.Contains(gateway):
			faults.Addf("Subnets[%s].Gateway %q is not an address in it", subnet.CIDR, subnet.Gateway)
		case subnet.IPRange != "" && (!prefix.Contains(part.Addr()) || part.Bits() < prefix.Bits()):
			faults.Addf("Subnets[%s].IPRange %q is not a part of it", subnet.CIDR, subnet.IPRange)
		case slices.ContainsFunc(earlier, prefix.Overlaps):
			faults.Addf("Subnets[%s] overlaps another of the spec's", subnet.CIDR)
		}
		earlier = append(earlier, prefix)
	}
}

func (s NetworkSpec) forDaemon() network.CreateOptions {
	options := diff.Overlay(nil, s.Options)
	if ptr.Value(s.Encrypted) {
		options[encryptedOption] = ""
	}
	config := each(s.Subnets, func(s Subnet) network.IPAMConfig {
		return network.IPAMConfig{Subnet: s.CIDR, Gateway: s.Gateway, IPRange: s.IPRange}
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

// canonical spells a prefix or an address in one way.
func canonical(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Masked().String()
	}
	return addressOf(text).host
}
