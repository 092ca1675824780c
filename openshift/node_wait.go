package openshift

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// NodeWait says what to wait for. By default that is a node that is Ready.
type NodeWait struct {
	_ [0]func()

	// Name is required.
	Name string

	// OnlyExists ends the wait as soon as the node is registered.
	OnlyExists bool

	// PreviousBootID makes the wait last until the node is Ready with another boot ID. A node reads
	// Ready for most of a minute after it went down, so use this across a reboot. The ID to give is
	// Status.NodeInfo.BootID from before.
	PreviousBootID string

	// Timeout bounds the wait. Zero means the context's deadline, or else 10 minutes.
	Timeout time.Duration
}

// WaitForNode waits for a node, and changes nothing. It keeps retrying while the API server is unavailable,
// even from the start of the call, since the server may run on the node. A dry run looks once, and warns if it would wait.
//
// The report warns if a machine-config update is under way. If the node is not yet as wanted, the report also
// warns if a Machine backs the node, or the node is part of the control plane.
func WaitForNode(ctx context.Context, c *Client, wait NodeWait, opts *ensure.Options) (NodeResult, error) {
	ctx, cancel := retry.WithTimeout(ctx, wait.Timeout)
	defer cancel()
	wait.Name = strings.ToLower(wait.Name)
	call := nodeWaitCall{session: newSession(c), wait: wait, dry: isDryRun(opts)}
	report, err := call.run(asWait(ctx, opts), nodeResource(wait.Name), &call, opts)
	return NodeResult{Report: report, Node: call.seen}, err
}

type nodeWaitCall struct {
	*session
	wait NodeWait
	dry  bool

	seen *corev1.Node
}

func (w *nodeWaitCall) Validate(context.Context) error {
	var faults fault.List
	w.validate(&faults)
	validateNodeName(&faults, "Name", w.wait.Name)
	faults.Duration("Timeout", w.wait.Timeout)
	if w.wait.OnlyExists && w.wait.PreviousBootID != "" {
		faults.Addf("set OnlyExists or PreviousBootID, not both")
	}
	return faults.Err(ensure.ErrInvalid)
}

func (w *nodeWaitCall) Plan(ctx context.Context) (converge.Plan, error) {
	node, err := w.node(ctx, w.wait.Name)
	if err != nil {
		kube.AwaitServer(ctx, err)
		return converge.Plan{}, err
	}
	if w.seen, w.controllerWarnings = node, nil; node != nil {
		w.controllerWarnings = waitHazards(w.lacking() == "").on(node)
	}
	if w.dry {
		return converge.Plan{WaitFor: w.lacking()}, nil
	}
	return converge.Plan{Remaining: w.lacking}, nil
}

// lacking says why the wait is not over, if it is not.
func (w *nodeWaitCall) lacking() string {
	if w.seen == nil {
		return "the node does not exist"
	}
	switch ready, previous := readyCondition(w.seen), w.wait.PreviousBootID; {
	case w.wait.OnlyExists:
		return ""
	case ready.Status != corev1.ConditionTrue:
		return strings.TrimRight("Ready is "+string(ready.Status)+": "+ready.Reason+" "+ready.Message, ": ")
	case previous != "" && strings.EqualFold(cmp.Or(w.seen.Status.NodeInfo.BootID, previous), previous):
		return "the node has not reported a new boot ID"
	default:
		return ""
	}
}
