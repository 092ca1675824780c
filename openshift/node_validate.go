package openshift

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ensure/ensure/internal/errs"
)

const (
	keyForm   = "an optional DNS name and a slash, then up to 63 letters, digits, '-', '_' and '.'"
	valueForm = "up to 63 letters, digits, '-', '_' and '.', beginning and ending with a letter or digit"
)

func validKey(key string) bool     { return len(validation.IsQualifiedName(key)) == 0 }
func validValue(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

func sortedKeys[K ~string, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// Validate returns an [*ensure.InvalidError] with every problem that [EnsureNode] finds in the spec before its
// first request, or nil. It needs no client.
func (s NodeSpec) Validate() error {
	problems := new(errs.Problems)
	validateNodeName(problems, "name", s.Name)
	s.validateAddresses(problems)
	s.validateMetadata(problems)
	s.validateTaints(problems)
	s.validatePodCIDRs(problems)
	if !utf8.ValidString(s.ProviderID) {
		problems.Add("providerID", "not valid UTF-8, so the server would store another value, which could never be changed")
	}
	parseResources(problems, s)
	return problems.Err()
}

// parseIP refuses an IPv6 zone, which means nothing on another host.
func parseIP(text string) (netip.Addr, bool) {
	ip, err := netip.ParseAddr(text)
	return ip.Unmap(), err == nil && ip.Zone() == ""
}

// canonicalHost spells an IP address or a DNS name in one way.
func canonicalHost(text string) string {
	if ip, ok := parseIP(text); ok {
		return ip.String()
	}
	return strings.ToLower(strings.TrimSuffix(text, "."))
}

// validateAddresses is strict because the server checks no address. Once the server has stored an address
// twice, it refuses every further update of the node.
func (s NodeSpec) validateAddresses(problems *errs.Problems) {
	seen := map[corev1.NodeAddress]bool{}
	for i, address := range s.Addresses {
		_, isIP := parseIP(address.Address)
		key := address
		if isIP {
			key = canonicalAddress(address)
		}
		switch field := fmt.Sprintf("addresses[%d]", i); {
		case address.Type == "" || address.Address == "":
			problems.Add(field, "needs a Type and an Address")
		case !isIP && (address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP):
			problems.Add(field, "%q is not an IP address", address.Address)
		case strings.ContainsFunc(address.Address, func(r rune) bool { return r <= ' ' || r > '~' }):
			problems.Add(field, "%q is not a host name", address.Address)
		case seen[key]:
			problems.Add(field, "the list has %s %s twice", address.Type, address.Address)
		default:
			seen[key] = true
		}
	}
	if s.HostIP == "" {
		return
	}
	if ip, ok := parseIP(s.HostIP); !ok || ip.IsUnspecified() {
		problems.Add("hostIP", "%q is not a host's IP address", s.HostIP)
	} else if s.Addresses != nil && !seen[internalIP(ip)] {
		problems.Add("hostIP", "%s is not an InternalIP in Addresses, which is the whole list", s.HostIP)
	}
}

func (s NodeSpec) validateMetadata(problems *errs.Problems) {
	for _, key := range sortedKeys(s.Labels) {
		switch field := "labels[" + key + "]"; {
		case !validKey(key):
			problems.Add(field, "the key must be %s", keyForm)
		case !validValue(s.Labels[key]):
			problems.Add(field, "the value %q must be empty, or %s", s.Labels[key], valueForm)
		case slices.Contains(s.RemoveLabels, key):
			problems.Add(field, "the key is in both Labels and RemoveLabels")
		}
	}
	for _, key := range sortedKeys(s.Annotations) {
		switch field := "annotations[" + key + "]"; {
		case !validKey(strings.ToLower(key)):
			problems.Add(field, "the key must be %s", keyForm)
		case !utf8.ValidString(s.Annotations[key]):
			problems.Add(field, "not valid UTF-8, so the server would store another value")
		case slices.Contains(s.RemoveAnnotations, key):
			problems.Add(field, "the key is in both Annotations and RemoveAnnotations")
		}
	}
	if err := apivalidation.ValidateAnnotationsSize(s.Annotations); err != nil {
		problems.Add("annotations", "%v", err)
	}
}

func (s NodeSpec) validateTaints(problems *errs.Problems) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	path := func(list string, taint corev1.Taint) string {
		return list + "[" + strings.TrimSuffix(taintName(taint), ":") + "]"
	}
	check := func(field string, taint corev1.Taint, adding bool) {
		switch {
		case !validKey(taint.Key):
			problems.Add(field, "the key %q must be %s", taint.Key, keyForm)
		case ownedByNodeController(taint):
			problems.Add(field, "the taint belongs to the node controller; to cordon or uncordon, set Unschedulable")
		case adding && !validValue(taint.Value):
			problems.Add(field, "the value %q must be empty, or %s", taint.Value, valueForm)
		case !slices.Contains(effects, taint.Effect) && (adding || taint.Effect != ""):
			problems.Add(field, "the effect %q must be one of %v", taint.Effect, effects)
		}
	}
	for i, taint := range s.Taints {
		field := path("taints", taint)
		check(field, taint, true)
		if slices.ContainsFunc(s.Taints[:i], selects(taint)) {
			problems.Add(field, "the list has %s twice", taintName(taint))
		}
		if s.removesTaint(taint) {
			problems.Add(field, "the taint is in both Taints and RemoveTaints")
		}
	}
	for _, taint := range s.RemoveTaints {
		check(path("removeTaints", taint), taint, false)
	}
}

func (s NodeSpec) validatePodCIDRs(problems *errs.Problems) {
	versions := map[bool]bool{}
	for _, text := range s.PodCIDRs {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil:
			problems.Add("podCIDRs", "%q is not a CIDR prefix such as 10.128.0.0/23", text)
		case versions[prefix.Addr().Unmap().Is4()]:
			problems.Add("podCIDRs", "the list may have one prefix for each IP version, and %s is a second", text)
		default:
			versions[prefix.Addr().Unmap().Is4()] = true
		}
	}
}
