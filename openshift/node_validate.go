package openshift

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ensure/ensure/internal/old/fault"
)

const (
	keyForm   = "an optional DNS name and a slash, then up to 63 letters, digits, '-', '_' and '.'"
	valueForm = "up to 63 letters, digits, '-', '_' and '.', beginning and ending with a letter or digit"
)

func validKey(key string) bool     { return len(validation.IsQualifiedName(key)) == 0 }
func validValue(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

func sortedKeys[K ~string, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func (s NodeSpec) validate(faults *fault.List) {
	validateNodeName(faults, "Name", s.Name)
	s.validateAddresses(faults)
	s.validateMetadata(faults)
	s.validateTaints(faults)
	s.validatePodCIDRs(faults)
	if !utf8.ValidString(s.ProviderID) {
		faults.Addf("ProviderID is not valid UTF-8, so it would be stored altered, and for good")
	}
}

// parseIP refuses a zone, which means nothing on another host.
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

// The server checks no address, and after storing a repeated one refuses every further update.
func (s NodeSpec) validateAddresses(faults *fault.List) {
	seen := map[corev1.NodeAddress]bool{}
	for i, address := range s.Addresses {
		_, isIP := parseIP(address.Address)
		key := address
		if isIP {
			key = canonicalAddress(address)
		}
		switch {
		case address.Type == "" || address.Address == "":
			faults.Addf("Addresses[%d] needs a Type and an Address", i)
		case !isIP && (address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP):
			faults.Addf("Addresses[%d] %q is not an IP address", i, address.Address)
		case strings.ContainsFunc(address.Address, func(r rune) bool { return r <= ' ' || r > '~' }):
			faults.Addf("Addresses[%d] %q is not a host name", i, address.Address)
		case seen[key]:
			faults.Addf("Addresses has %s %s twice", address.Type, address.Address)
		default:
			seen[key] = true
		}
	}
	if s.HostIP == "" {
		return
	}
	if ip, ok := parseIP(s.HostIP); !ok || ip.IsUnspecified() {
		faults.Addf("HostIP %q is not a host's IP address", s.HostIP)
	} else if s.Addresses != nil && !seen[internalIP(ip)] {
		faults.Addf("HostIP %s is not an InternalIP in Addresses, which is the whole list", s.HostIP)
	}
}

func (s NodeSpec) validateMetadata(faults *fault.List) {
	for _, key := range sortedKeys(s.Labels) {
		switch {
		case !validKey(key):
			faults.Addf("Labels key %q must be %s", key, keyForm)
		case !validValue(s.Labels[key]):
			faults.Addf("Labels[%s] %q must be empty, or %s", key, s.Labels[key], valueForm)
		case slices.Contains(s.RemoveLabels, key):
			faults.Addf("%q is in both Labels and RemoveLabels", key)
		}
	}
	for _, key := range sortedKeys(s.Annotations) {
		switch {
		case !validKey(strings.ToLower(key)):
			faults.Addf("Annotations key %q must be %s", key, keyForm)
		case !utf8.ValidString(s.Annotations[key]):
			faults.Addf("Annotations[%s] is not valid UTF-8, so it would be stored altered", key)
		case slices.Contains(s.RemoveAnnotations, key):
			faults.Addf("%q is in both Annotations and RemoveAnnotations", key)
		}
	}
	if err := apivalidation.ValidateAnnotationsSize(s.Annotations); err != nil {
		faults.Addf("%v", err)
	}
}

func (s NodeSpec) validateTaints(faults *fault.List) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	check := func(field string, taint corev1.Taint, adding bool) {
		switch {
		case !validKey(taint.Key):
			faults.Addf("%s key %q must be %s", field, taint.Key, keyForm)
		case controllersTaint(taint):
			faults.Addf("%s %s belongs to the node controller; to cordon or uncordon, use Unschedulable", field, taint.Key)
		case adding && !validValue(taint.Value):
			faults.Addf("%s[%s] value %q must be empty, or %s", field, taint.Key, taint.Value, valueForm)
		case !slices.Contains(effects, taint.Effect) && (adding || taint.Effect != ""):
			faults.Addf("%s[%s] effect %q must be one of %v", field, taint.Key, taint.Effect, effects)
		}
	}
	for i, taint := range s.Taints {
		check("Taints", taint, true)
		if slices.ContainsFunc(s.Taints[:i], selects(taint)) {
			faults.Addf("Taints has %s twice", taintName(taint))
		}
		if s.removesTaint(taint) {
			faults.Addf("%s is in both Taints and RemoveTaints", taintName(taint))
		}
	}
	for _, taint := range s.RemoveTaints {
		check("RemoveTaints", taint, false)
	}
}

func (s NodeSpec) validatePodCIDRs(faults *fault.List) {
	versions := map[bool]bool{}
	for _, text := range s.PodCIDRs {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil:
			faults.Addf("PodCIDRs %q is not a CIDR prefix such as 10.128.0.0/23", text)
		case versions[prefix.Addr().Unmap().Is4()]:
			faults.Addf("PodCIDRs may have one prefix for each IP version, and %s is a second", text)
		default:
			versions[prefix.Addr().Unmap().Is4()] = true
		}
	}
}
