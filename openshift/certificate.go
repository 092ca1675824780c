package openshift

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// CertificateSpec names a node whose kubelet should get its certificates.
type CertificateSpec struct {
	// Node is required.
	Node string

	// Addresses are the DNS names and IP addresses that the serving certificate may have, besides the
	// node's name. Take them from your own inventory: those of the node are written by its kubelet.
	Addresses []string

	// Rejoin consents to a first certificate for a name that already has a kubelet, as after a reinstall.
	Rejoin bool

	// TrustedRequest names the request for a first certificate that you know to be the host's. No other
	// key then gets one. It is needed while different keys ask for the same name, after a denial, and for a
	// request that is older than one that was approved.
	TrustedRequest string

	// WaitForServing makes the call go on until the serving certificate is approved too, which a kubelet
	// asks for only once it has joined. The wait lasts until the context's deadline, or else 10 minutes, and
	// keeps retrying while the API server is unavailable.
	WaitForServing bool
}

// CertificateResult is the outcome of a call on a node's certificate requests. Its changes list those
// that were approved, and its warnings say why each other one in the node's name was passed over.
type CertificateResult struct {
	ensure.Report
}

// EnsureCertificatesApproved approves the pending client and serving certificate requests of one node,
// if their signer, requester, subject, usages and names are those of its kubelet. It denies none.
//
// If that leaves the node without a certificate that was asked for, the result has those that were approved,
// beside [ensure.ErrRefused]. A node that has neither joined nor asked to is [ensure.ErrNotFound].
//
// A kubelet that has waited 15 minutes for its first certificate asks again with a new key. The report warns of
// the earlier request, which is not approved and does not count as a request from another host.
//
// Every host shares the credential that asks for a first certificate, so a lone request does not prove
// who sent it. Call this while you expect that host to join.
func EnsureCertificatesApproved(ctx context.Context, c *Client, spec CertificateSpec, opts *ensure.Options) (CertificateResult, error) {
	spec.Node = strings.ToLower(spec.Node)
	call := certificateCall{session: newSession(c), spec: spec, wait: spec.WaitForServing && !isDryRun(opts)}
	if call.wait {
		ctx = asWait(ctx, opts)
	}
	name := "certificates of " + nodeResource(spec.Node)
	report, err := call.run(ctx, name, &call, opts)
	return CertificateResult{Report: report}, cmp.Or(err, fault.In(name, call.refusal))
}

func requestTarget(name, subresource string) kube.Target {
	return kube.Target{API: "/apis/certificates.k8s.io/v1", Resource: "certificatesigningrequests", Name: name, Subresource: subresource}
}

type certificateCall struct {
	*session
	spec CertificateSpec
	wait bool

	latest  review
	refusal error
}

func (c *certificateCall) Validate(context.Context) error {
	var faults fault.List
	c.validate(&faults)
	validateNodeName(&faults, "Node", c.spec.Node)
	for _, host := range c.spec.Addresses {
		// Host names with underscores exist, and the signer takes them.
		name := strings.ReplaceAll(canonicalHost(host), "_", "x")
		if _, isIP := parseIP(host); !isIP && len(validation.IsDNS1123Subdomain(name)) > 0 {
			faults.Addf("Addresses %q is neither an IP address nor a DNS name", host)
		}
	}
	return faults.Err(ensure.ErrInvalid)
}

func (c *certificateCall) Plan(ctx context.Context) (converge.Plan, error) {
	review, err := c.review(ctx)
	if err != nil {
		kube.AwaitServer(ctx, err)
		return converge.Plan{}, err
	}
	c.latest = review
	verdict := review.decide()
	plan := converge.Plan{Warnings: verdict.passedOver}
	for _, request := range verdict.approve {
		plan.Steps = append(plan.Steps, c.approval(request))
	}
	switch c.refusal = verdict.refusal; {
	case !c.wait:
		plan.Missing = review.missing()
	case c.refusal == nil && len(plan.Steps) > 0:
		plan.Remaining = func() string { return "a request has been approved, and more may follow" }
	case c.refusal == nil:
		plan.Remaining = review.awaited
	}
	return plan, nil
}

func (c *certificateCall) review(ctx context.Context) (review, error) {
	// The node's name is only inside the PEM, so no selector can narrow this.
	var list certificatesv1.CertificateSigningRequestList
	raw, err := c.api.List(ctx, requestTarget("", ""), "", &list)
	if err != nil {
		return review{}, err
	}
	// Read second, so that a kubelet that reports in between is not missed.
	node, err := c.node(ctx, c.spec.Node)

	v := review{spec: c.spec, joined: hasKubelet(node), reported: lastReport(node), admitted: c.latest.admitted}
	sent := raw.Items("items")
	if len(sent) != len(list.Items) {
		return review{}, errors.New("the API server's list of certificate requests is malformed")
	}
	for i := range list.Items {
		switch request, ok := parseRequest(&list.Items[i]); {
		case ok && request.node == c.spec.Node:
			request.sent = sent[i]
			v.requests = append(v.requests, request)
		case ok && request.pending():
			v.others = append(v.others, request.node)
		}
	}
	// Times are in whole seconds, and within one a client certificate comes before a serving one.
	slices.SortFunc(v.requests, func(a, b certificateRequest) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Spec.SignerName, b.Spec.SignerName), cmp.Compare(a.Name, b.Name))
	})
	return v, err
}

func (c *certificateCall) approval(request certificateRequest) converge.Step {
	kind := "client"
	if request.serving() {
		kind = "serving"
	}
	change := ensure.Change{Path: kind + "Requests[" + request.Name + "]", Action: ensure.Updated, Before: "pending", After: "approved"}
	step := converge.Step{Name: "approve " + request.Name + " " + string(request.UID), Action: ensure.Updated, Changes: []ensure.Change{change}}
	// A request also stops being pending when it is denied.
	step.Confirm = func() bool {
		return slices.ContainsFunc(c.latest.requests, func(r certificateRequest) bool {
			return r.UID == request.UID && r.has(certificatesv1.CertificateApproved)
		})
	}
	step.Write = func(ctx context.Context) error {
		if request.bootstrap() {
			c.latest.admitted = request.key()
		}
		err := c.api.Write(ctx, http.MethodPut, requestTarget(request.Name, "approval"), request.withApproval(), new(certificatesv1.CertificateSigningRequest))
		if c.wait {
			return kube.Outlast(err)
		}
		return err
	}
	return step
}

// withApproval returns the request as the server sent it, with one more condition. It carries the version
// that was checked, so a request swapped in under its name is a conflict.
func (r certificateRequest) withApproval() kube.Object {
	var conditions []any
	status := r.sent.Member("status")
	for _, condition := range status.Items("conditions") {
		conditions = append(conditions, condition)
	}
	conditions = append(conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, LastUpdateTime: metav1.Now(),
		Reason: "NodeVerified", Message: "Approved for the node " + r.node + " by ensure.",
	})
	return r.sent.With("status", status.With("conditions", conditions))
}
