package openshift

import (
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure/internal/errs"
)

// review decides on the requests in one node's name. It sends no request to the server.
type review struct {
	spec      CertificateSpec
	node      *corev1.Node         // nil if the node does not exist
	requests  []certificateRequest // in the node's name, oldest first
	others    []string             // the other node names that have a pending request
	joined    bool                 // the node's kubelet has reported
	reported  time.Time            // when the kubelet last reported
	chosenKey string               // the key, if any, that this call has already chosen for a first certificate
}

// verdict is the outcome of a review.
type verdict struct {
	approve    []certificateRequest
	passedOver []string // each with its reason
	refusal    error    // if the node is left without something that it has asked for
}

func (v review) decide() verdict {
	allowed := []string{v.spec.Node}
	for _, host := range v.spec.Addresses {
		allowed = append(allowed, canonicalHost(host))
	}

	var result verdict
	var flawed []certificateRequest
	unconsented := false
	for _, r := range v.matching(certificateRequest.pending) {
		reason := r.flaw(allowed)
		switch abandoned := v.abandonment(r); {
		case reason != "":
			flawed = append(flawed, r)
		case abandoned != "":
			reason = abandoned
		case r.bootstrap():
			var needsConsent bool
			reason, needsConsent = v.reasonToDistrust(r)
			unconsented = unconsented || needsConsent
		}
		if reason == "" {
			result.approve = append(result.approve, r)
		} else {
			result.passedOver = append(result.passedOver, fmt.Sprintf("passed over %s: %s", r.Name, reason))
		}
	}

	// A kubelet that is never approved leaves a request every 15 minutes, and only its newest request matters.
	const mostPassedOver = 25
	if older := len(result.passedOver) - mostPassedOver; older > 0 {
		result.passedOver = append(result.passedOver[older:], fmt.Sprintf("passed over %d older requests too", older))
	}

	leavesNodeWithout := func(r certificateRequest) bool {
		if r.serving() {
			return !v.served() && !v.reportedLongAfter(r) && !slices.ContainsFunc(result.approve, v.serves)
		}
		return !v.joined && !slices.ContainsFunc(slices.Concat(result.approve, v.matching(certificateRequest.approved)), certificateRequest.client)
	}
	if unconsented || slices.ContainsFunc(flawed, leavesNodeWithout) {
		result.refusal = errs.Refused("%s", strings.Join(result.passedOver, "; "))
	}
	return result
}

func (v review) matching(holds func(certificateRequest) bool) []certificateRequest {
	return slices.DeleteFunc(slices.Clone(v.requests), func(r certificateRequest) bool { return !holds(r) })
}

// reasonToDistrust says why a well-formed bootstrap request may not be this node's. Any host of the cluster
// could have sent the request, and an approval would let that host act as the node.
func (v review) reasonToDistrust(r certificateRequest) (reason string, needsConsent bool) {
	approved := v.matching(func(other certificateRequest) bool { return other.bootstrap() && other.approved() })
	otherKeys := v.matching(func(other certificateRequest) bool {
		return other.bootstrap() && other.pending() && !r.sameKey(other) && v.abandonment(other) == ""
	})
	denied := v.matching(func(other certificateRequest) bool {
		return other.has(certificatesv1.CertificateDenied) && r.sameKey(other)
	})
	trusted := v.matching(func(other certificateRequest) bool { return other.Name == v.spec.TrustedRequest })
	repeat := slices.ContainsFunc(approved, r.sameKey)

	switch {
	case v.spec.TrustedRequest != "" && !slices.ContainsFunc(trusted, r.sameKey):
		unusable := len(trusted) == 0 || v.abandonment(trusted[0]) != ""
		return "its key is not that of TrustedRequest", unusable && (!v.joined || v.spec.Rejoin)
	case v.chosenKey != "" && v.chosenKey != r.key():
		return "this call has already chosen another key for the node", true
	case v.joined && repeat:
		return "the kubelet already has a certificate for its key", false
	case v.joined && !v.spec.Rejoin:
		return "a kubelet has already reported for this node; set Rejoin if the host was reinstalled", true
	case len(approved) > 0 && !repeat && !v.spec.Rejoin:
		return approved[0].Name + " was approved for the same name with another key; set Rejoin if the host was reinstalled", true
	default:
		return v.reasonToConfirm(r, approved, otherKeys, denied)
	}
}

// reasonToConfirm says why only the caller can tell whether a key is the host's.
func (v review) reasonToConfirm(r certificateRequest, approved, otherKeys, denied []certificateRequest) (reason string, needsConsent bool) {
	const advice = "; find out which request is the host's, and give it as TrustedRequest"
	later := slices.IndexFunc(approved, func(other certificateRequest) bool { return other.CreationTimestamp.After(r.CreationTimestamp.Time) })
	switch {
	case v.spec.TrustedRequest != "", slices.ContainsFunc(approved, r.sameKey):
		return "", false
	case later >= 0:
		return approved[later].Name + " came later with another key and was approved, and a kubelet uses only its newest request" + advice, true
	case len(denied) > 0:
		return denied[0].Name + " was denied, and has the same key" + advice, true
	case len(otherKeys) > 0:
		hint := "; a kubelet that was restarted uses only its newest request"
		if r.CreationTimestamp.After(otherKeys[len(otherKeys)-1].CreationTimestamp.Time) {
			hint += ", which is " + r.Name
		}
		return otherKeys[0].Name + " asks for the same name with another key" + advice + hint, true
	default:
		return "", false
	}
}

// serves reports whether r is for a serving certificate that the kubelet can still use.
func (v review) serves(r certificateRequest) bool { return r.serving() && !v.outdated(r) }

// served reports whether a serving certificate has been approved since the host last joined.
func (v review) served() (served bool) {
	for _, r := range v.matching(certificateRequest.approved) {
		served = v.serves(r) || served && !r.bootstrap()
	}
	return served
}

// missing returns an error for a node that has not joined, and has no request that is approved or still in use.
func (v review) missing() error {
	counts := func(r certificateRequest) bool { return r.approved() || r.pending() && v.abandonment(r) == "" }
	if v.joined || slices.ContainsFunc(v.requests, counts) {
		return nil
	}
	return errs.NotFound("openshift certificate request", v.spec.Node, "%s", v.noRequest())
}

func (v review) noRequest() string {
	const none, maxListed = "no certificate request is pending for this name", 25
	if len(v.matching(certificateRequest.pending)) > 0 {
		return "every pending certificate request for this name is abandoned; a kubelet that is running asks again within 15 minutes"
	}
	others := slices.Compact(slices.Sorted(slices.Values(v.others)))
	// A kubelet that goes by the host's short or full name is the likely mistake, so a long list must not hide that name.
	if i := slices.IndexFunc(others, func(name string) bool { return sameHost(name, v.spec.Node) }); i >= 0 {
		others = slices.Concat(others[i:i+1], others[:i], others[i+1:])
	}
	switch {
	case len(others) == 0:
		return none + ", nor for any other node"
	case len(others) > maxListed:
		return fmt.Sprintf("%s; there are some for %q and %d more", none, others[:maxListed], len(others)-maxListed)
	default:
		return fmt.Sprintf("%s; there are some for %q", none, others)
	}
}

// awaited says what is still to come before the node can serve, or returns "".
func (v review) awaited() string {
	if v.missing() != nil {
		return v.noRequest()
	}
	// Requests are purged an hour after they are issued, so a joined node with no request has its certificates.
	if v.served() || v.joined && !slices.ContainsFunc(v.matching(certificateRequest.approved), certificateRequest.bootstrap) {
		return ""
	}
	return "the kubelet has not asked for its serving certificate yet"
}
