package openshift

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// CertificateSpec names a node whose kubelet should get its certificates.
type CertificateSpec struct {
	// Node is the node's name, and is required.
	Node string

	// Addresses are the DNS names and IP addresses that the serving certificate may have, besides the node's
	// name. Take them from your own inventory, because the addresses in the node are written by its kubelet.
	Addresses []string

	// Rejoin consents to a first certificate for a node name that already has a kubelet, as after a reinstall.
	Rejoin bool

	// TrustedRequest names the request for a first certificate that you know to come from the host. No other key
	// then gets a first certificate. TrustedRequest is needed while requests with different keys are pending for
	// the node, after a request with the same key was denied, and for a request that is older than an approved request.
	TrustedRequest string

	// WaitForServing makes the call go on until the serving certificate is approved too. A kubelet requests its
	// serving certificate only once it has joined. The wait lasts until the context's deadline, or for 10 minutes
	// if the context has none, and keeps retrying while the API server is unavailable.
	WaitForServing bool
}

// Validate returns an [*ensure.InvalidError] with every problem that [EnsureCertificatesApproved] finds in the spec
// before its first request, or nil. It needs no client.
func (s CertificateSpec) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, "node", s.Node)
	for i, host := range s.Addresses {
		// Host names with underscores exist, and the signer accepts them.
		name := strings.ReplaceAll(canonicalHost(host), "_", "x")
		if _, isIP := parseIP(host); !isIP && len(validation.IsDNS1123Subdomain(name)) > 0 {
			problems.Add(fmt.Sprintf("addresses[%d]", i), "%q is neither an IP address nor a DNS name", host)
		}
	}
	return problems.Err()
}

// CertificateResult is the outcome of a call on a node's certificate requests. Its changes list the requests that
// were approved. Its warnings say why each other pending request in the node's name was not approved,
// for the newest 25 such requests.
type CertificateResult struct {
	ensure.Report
}

// EnsureCertificatesApproved approves the pending client and serving certificate requests of one node, if their
// signer, requester, subject, usages and names are those of the node's kubelet. It never denies a request.
//
// If the node is then left without a certificate that it requested, the error matches [ensure.ErrRefused], and the
// result still lists the requests that were approved. If the node has neither joined nor requested a certificate,
// the error matches [ensure.ErrNotFound]; with WaitForServing, a real run waits for the request instead.
//
// A kubelet that has waited 15 minutes for its first certificate sends a new request with a new key. The report
// warns of the earlier request, which is not approved and does not count as a request from another host.
//
// All hosts share the credential that requests a first certificate, so even a lone request does not prove
// who sent it. Call EnsureCertificatesApproved only while you expect the node's host to join.
func EnsureCertificatesApproved(ctx context.Context, c *Client, spec CertificateSpec, opts *ensure.Options) (CertificateResult, error) {
	spec.Node = strings.ToLower(spec.Node)
	approver := certificateCall{session: newSession(c), spec: spec}
	approver.api.Waits = spec.WaitForServing
	// The node's name is only inside the PEM, so no selector can narrow the list.
	approver.requests = kube.NewMirror(approver.api, kube.Query{Target: requestTarget("", "")}, decodeRequest)
	defer approver.api.Close()
	call := approver.onNode(spec.Node)
	call.Kind, call.Label = "openshift node certificates", "certificates of "+nodeLabel(spec.Node)
	report, err := converge.Run(ctx, call, &approver, opts)
	return CertificateResult{Report: report}, err
}

func requestTarget(name, subresource string) kube.Target {
	return kube.Target{API: "/apis/certificates.k8s.io/v1", Resource: "certificatesigningrequests", Name: name, Subresource: subresource}
}

type certificateCall struct {
	*session
	spec     CertificateSpec
	requests *kube.Mirror[certificateRequest]

	latest review
}

func (c *certificateCall) Validate(problems *errs.Problems) { c.validate(problems, c.spec.Validate()) }

// Plan approves only by a list, since a watch may not have delivered a rival request yet.
func (c *certificateCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	if !c.spec.WaitForServing {
		c.api.Refresh()
	}
	return c.planWait(past, func() (converge.Plan, error) { return c.plan(ctx) }, func(plan converge.Plan) bool {
		return slices.ContainsFunc(plan.Steps, func(step converge.Step) bool { return !past.Wrote(step.Name) })
	})
}

func (c *certificateCall) plan(ctx context.Context) (converge.Plan, error) {
	review, err := c.review(ctx)
	if err != nil {
		if c.spec.WaitForServing {
			kube.BeginWaitIfUnavailable(ctx, err)
		}
		return converge.Plan{}, err
	}
	c.latest = review
	verdict := review.decide()
	plan := converge.Plan{
		Warnings: verdict.passedOver, Missing: review.missing(), AwaitsMissing: c.spec.WaitForServing, Refusal: verdict.refusal,
		Predict: func(ctx context.Context) { c.predictApproved(ctx, review, verdict) },
	}
	for _, request := range verdict.approve {
		plan.Steps = append(plan.Steps, c.approval(request))
	}
	switch {
	case !c.spec.WaitForServing:
	case plan.Refusal != nil:
		plan.Missing = nil // a real run ends in the refusal, and does not wait for what is missing
	case len(plan.Steps) > 0:
		plan.Wait.Text = "a request has been approved, and more may follow"
	default:
		plan.Wait.Text = review.awaited()
	}
	return plan, nil
}

func (c *certificateCall) review(ctx context.Context) (review, error) {
	requests, err := c.requests.Read(ctx)
	if err != nil {
		return review{}, err
	}
	// The node is read after the requests, so that a kubelet that reports in between is not missed.
	live, err := c.followNode(ctx, c.spec.Node)

	v := review{spec: c.spec, node: live.node, joined: live.hasKubelet, reported: lastReport(live), chosenKey: c.latest.chosenKey}
	for _, request := range requests {
		switch request.CertificateSigningRequest = c.withPlannedApproval(ctx, request.CertificateSigningRequest); {
		case request.node == c.spec.Node:
			v.requests = append(v.requests, request)
		case request.node != "" && request.pending():
			v.others = append(v.others, request.node)
		}
	}
	// Times are in whole seconds, and within a second a client request sorts before a serving request.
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
	// A reviewed plan must not approve a request that has since been replaced under the same name.
	step.Withheld = []string{request.Spec.Username, string(request.Spec.Request)}
	// A request also stops being pending when it is denied.
	step.Confirm = func() bool {
		return slices.ContainsFunc(c.latest.requests, func(r certificateRequest) bool {
			return r.UID == request.UID && r.has(certificatesv1.CertificateApproved)
		})
	}
	step.Write = func(ctx context.Context) converge.Outcome {
		if request.bootstrap() {
			c.latest.chosenKey = request.key()
		}
		outcome := c.api.Write(ctx, http.MethodPut, requestTarget(request.Name, "approval"), request.withApproval(), new(certificatesv1.CertificateSigningRequest))
		if c.spec.WaitForServing {
			return kube.RetryWhileUnavailable(outcome)
		}
		return outcome
	}
	return step
}

// withApproval returns the request as the server sent it, with the condition Approved added. The JSON carries the
// resource version that was checked, so the server refuses it if the request has been replaced under the same name.
func (r certificateRequest) withApproval() kube.Object {
	var conditions []any
	var raw kube.Object
	_ = json.Unmarshal(r.raw, &raw) // it has been decoded before
	status := raw.Member("status")
	for _, condition := range status.Items("conditions") {
		conditions = append(conditions, condition)
	}
	return raw.With("status", status.With("conditions", append(conditions, r.approvalCondition())))
}

func (r certificateRequest) approvalCondition() certificatesv1.CertificateSigningRequestCondition {
	return certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, LastUpdateTime: metav1.Now(),
		Reason: "NodeVerified", Message: "Approved for the node " + r.node + " by ensure.",
	}
}
