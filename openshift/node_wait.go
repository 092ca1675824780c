package openshift

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// NodeWait says what [WaitForNode] waits for. By default it waits until the node is Ready.
type NodeWait struct {
	_ [0]func()

	// Name is the node's name, and is required.
	Name string

	// OnlyExists ends the wait as soon as the node is registered.
	OnlyExists bool

	// PreviousBootID makes the wait last until the node is Ready with a different boot ID. Use it across a
	// reboot, because a node still shows Ready for most of a minute after it went down. Give the node's
	// Status.NodeInfo.BootID from before the reboot.
	PreviousBootID string

	// MachineConfigDone makes the wait last until OpenShift's machine-config operator has no update under way on
	// the node. The operator retries an update that is Degraded, so the wait goes on, and gives the operator's reason
	// in its events, its log and its error. A node whose turn in an update has not come yet counts as done.
	MachineConfigDone bool

	// Timeout limits the wait. Zero means the context's deadline, or 10 minutes if the context has none.
	Timeout time.Duration
}

// Validate returns an [*ensure.InvalidError] with every problem that [WaitForNode] finds in the wait before its
// first request, or nil. It needs no client.
func (w NodeWait) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, "name", w.Name)
	problems.Duration("timeout", w.Timeout)
	if w.OnlyExists && w.PreviousBootID != "" {
		problems.Add("previousBootID", "set OnlyExists or PreviousBootID, not both")
	}
	if w.OnlyExists && w.MachineConfigDone {
		problems.Add("machineConfigDone", "set OnlyExists or MachineConfigDone, not both")
	}
	return problems.Err()
}

// WaitForNode waits for a node, and changes nothing. It keeps retrying while the API server is unavailable,
// even from the start of the call, since the server may run on the node. A dry run reads the node once, and
// warns if a real run would wait.
//
// The report warns if a machine-config update is under way. If the node is not yet as wanted, the report also
// warns if the node belongs to a Machine object, or the node is part of the control plane.
func WaitForNode(ctx context.Context, c *Client, wait NodeWait, opts *ensure.Options) (NodeResult, error) {
	wait.Name = strings.ToLower(wait.Name)
	waiter := nodeWaitCall{session: newWaitingSession(c), wait: wait}
	defer waiter.api.Close()
	call := waiter.onNode(wait.Name)
	call.Timeout = wait.Timeout
	report, err := converge.Run(ctx, call, &waiter, opts)
	return NodeResult{Report: report, Node: waiter.seen}, err
}

type nodeWaitCall struct {
	*session
	wait NodeWait

	seen *corev1.Node
}

func (w *nodeWaitCall) Validate(problems *errs.Problems) { w.validate(problems, w.wait.Validate()) }

func (w *nodeWaitCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	live, err := w.followNode(ctx, w.wait.Name)
	if err != nil {
		kube.BeginWaitIfUnavailable(ctx, err)
		return plan, err
	}
	w.seen = live.node
	if plan.Wait.Text = w.status(); plan.Wait.Pending() {
		plan.Predict = func(ctx context.Context) { w.predictAwaited(ctx, w.wait, w.seen) }
	}
	if w.seen != nil {
		plan.LastWarnings = waitHazards(!plan.Wait.Pending()).on(w.seen)
	}
	return plan, nil
}

// status says why the wait is not over, or returns "".
func (w *nodeWaitCall) status() string {
	if w.seen == nil {
		return "the node does not exist"
	}
	switch ready, previous := readyCondition(w.seen), w.wait.PreviousBootID; {
	case w.wait.OnlyExists:
		return ""
	case w.wait.MachineConfigDone && machineConfigUpdate(w.seen) != "":
		return machineConfigUpdate(w.seen)
	case ready.Status != corev1.ConditionTrue:
		return strings.TrimRight("Ready is "+string(ready.Status)+": "+ready.Reason+" "+ready.Message, ": ")
	case previous != "" && strings.EqualFold(cmp.Or(w.seen.Status.NodeInfo.BootID, previous), previous):
		return "the node has not reported a new boot ID"
	default:
		return ""
	}
}
