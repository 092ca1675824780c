package openshift

import (
	"fmt"
	"slices"
	"time"
)

const (
	// kubeletGivesUpAfter is a little under the 15 minutes that a kubelet waits for a certificate. It then
	// throws the key away, and asks again with a new key.
	kubeletGivesUpAfter = 14*time.Minute + 30*time.Second

	// issuedPurgedAfter is how long the server keeps a request that was issued. It keeps a pending request for a day.
	issuedPurgedAfter = time.Hour
)

// abandonment says why no kubelet holds the key of a pending request for a first certificate, or returns "".
// It compares only the cluster's own times, never the caller's clock.
func (v review) abandonment(r certificateRequest) string {
	if !r.bootstrap() || !r.pending() {
		return ""
	}
	for _, later := range v.requests {
		if later.bootstrap() && later.replaces(r) && later.flaw(nil) == "" {
			return fmt.Sprintf("it is abandoned, since a kubelet asks again with a new key after 15 minutes, and %s came %s later",
				later.Name, later.CreationTimestamp.Sub(r.CreationTimestamp.Time))
		}
	}
	// A report has the time of the kubelet's own clock, which may be wrong, so the caller may overrule it.
	if v.reportedLongAfter(r) && r.Name != v.spec.TrustedRequest {
		return "it is abandoned, since a kubelet waits 15 minutes for a certificate, and the node's kubelet has reported over an hour later; " +
			"if the host's clock was ahead and the request is new, give it as TrustedRequest"
	}
	return ""
}

// reportedLongAfter reports whether the kubelet has reported so long after r that the request which
// replaced r may have been issued and purged.
func (v review) reportedLongAfter(r certificateRequest) bool {
	return v.reported.Sub(r.CreationTimestamp.Time) >= issuedPurgedAfter
}

// replaces reports whether r came after a kubelet would have given up on the earlier request.
func (r certificateRequest) replaces(earlier certificateRequest) bool {
	return r.CreationTimestamp.Sub(earlier.CreationTimestamp.Time) >= kubeletGivesUpAfter
}

// outdated reports whether the kubelet has since asked for another serving certificate, and still waits for the newer certificate.
func (v review) outdated(serving certificateRequest) bool {
	return slices.ContainsFunc(v.requests, func(r certificateRequest) bool {
		return r.serving() && r.fromNode() && r.pending() && r.replaces(serving)
	})
}

// lastReport returns when a kubelet last reported for the node, or the zero time if no kubelet has.
func lastReport(live nodeState) time.Time {
	if !live.hasKubelet {
		return time.Time{}
	}
	return readyCondition(live.node).LastHeartbeatTime.Time
}
