package swarm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/internal/rolling"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// DrainSpec names a node to empty, and says how.
type DrainSpec struct {
	// Node is a full ID or an exact host name. It is required.
	Node string

	// StartFirst keeps a replicated service running whose only running tasks are on the node. Docker stops a
	// task before it starts the replacement. So the call first pauses the node, raises the service's count by one, and
	// waits until the new task has lasted for the service's Update.Monitor. After the drain it restores the count.
	//
	// Two tasks then run at once. So a service that can write to a volume or a bind mount is left out, with a warning,
	// unless its Update.Order is "start-first".
	StartFirst bool
	// NeverTwice names further services that StartFirst must leave out, such as a scheduler. Each must exist.
	NeverTwice []string

	// Force consents to stopping tasks that nothing would replace, a global job's task among them, and to going on without
	// StartFirst for a service whose update is paused. Each service that is concerned gets a warning.
	Force bool
	// BreakQuorum consents to draining a manager that the quorum depends on because another manager is unreachable.
	// A drain leaves the manager running, but what follows a drain seldom does.
	BreakQuorum bool

	// Timeout limits the call. Zero means the context's deadline, or else 10 minutes.
	Timeout time.Duration
}

// Validate returns the [ensure.InvalidError] that [EnsureDrained] would return for s, or nil. It sends no request.
func (s DrainSpec) Validate() error {
	var problems errs.Problems
	validateNodeName(&problems, s.Node)
	problems.Include("", s.validateOptions())
	return problems.Err()
}

func (s DrainSpec) validateOptions() error {
	var problems errs.Problems
	for i, name := range s.NeverTwice {
		if name == "" {
			problems.Add("neverTwice["+strconv.Itoa(i)+"]", "must be a service's name")
		}
	}
	problems.Duration("timeout", s.Timeout)
	return problems.Err()
}

// DrainResult is the outcome of [EnsureDrained].
type DrainResult struct {
	ensure.Report

	// Node is the node as last read. It is the zero value if there is no such node.
	Node Node `json:"node,omitzero"`
}

// EnsureDrained sets a node's availability to "drain", and waits until its tasks have stopped and their replacements
// run on other nodes. It waits for a job's tasks to finish. It does not wait for a replica that was crashing already.
// If the node is drained already, it reports no change and still waits, so a call that was cut off can be repeated.
// The second call also restores any count that the first call raised.
//
// It returns [ensure.ErrRefused], with every reason, if a task would not be replaced, or if the quorum depends on the node;
// see [DrainSpec]. It returns [ensure.ErrNotFound] if the node has not joined. To undo a drain, use [EnsureNode].
//
// Each poll lists the nodes, the services and the tasks, and a node that is drained and empty takes one poll.
func EnsureDrained(ctx context.Context, c *Client, spec DrainSpec, opts *ensure.Options) (DrainResult, error) {
	return (&drainCall{client: c, spec: spec}).run(ctx, spec.Node, opts)
}

type drainCall struct {
	client *Client
	spec   DrainSpec

	inMaintenance bool // which guards the quorum itself
	underWay      bool // the call has written or waited, and so outlasts the manager's absence

	// These are as last read.
	node      dockerapi.Node
	nodes     []dockerapi.Node
	workloads []workload
	tasks     []engine.Task

	polled      bool
	uptimes     uptimes
	replicas    map[replicaID]*replica
	attachments *int            // how many containers on the node have joined the swarm's networks; nil until read
	globalLag   retry.Stopwatch // since a global service first lacked a task on some node
}

// run calls the node by name in the report and the log.
func (d *drainCall) run(ctx context.Context, name string, opts *ensure.Options) (DrainResult, error) {
	d.uptimes, d.replicas = uptimes{}, map[replicaID]*replica{}
	subject := d.client.call(kindNode, name)
	subject.Timeout = d.spec.Timeout
	report, err := converge.Run(ctx, subject, d, opts)
	return DrainResult{Report: report, Node: decodeNode(d.node)}, err
}

func (d *drainCall) Validate(problems *errs.Problems) {
	d.client.validate(problems, "client")
	problems.Include("", d.spec.Validate())
}

const (
	stepPause = "NodeUpdate to pause"
	stepDrain = "NodeUpdate to drain"
)

func (d *drainCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if d.underWay = d.underWay || d.inMaintenance || past.Sent(); d.underWay {
		converge.BeginWait(ctx)
	}
	if err = d.read(ctx); d.underWay {
		err = awaitManagerUnlessDry(ctx, err)
	}
	if err == nil && !past.Sent() {
		err = d.checkNeverTwice()
	}
	if err != nil {
		err = plan.NoteMissing(d.client.asPrerequisite(err))
		return plan, err
	}

	d.noteReplicas()
	switch availability := d.node.Spec.Availability; {
	case isDrained(d.node):
		plan = d.planRest(past)
	case past.Wrote(stepDrain), past.Wrote(stepPause) && availability == engine.NodeAvailabilityActive:
		return plan, errs.Conflict("another writer has set the availability to %s", availability)
	default:
		plan, err = d.planDrain()
	}
	if plan.Wait.Pending() {
		d.underWay, plan.Wait.Pause = true, dockerapi.PollPause(len(d.tasks))
	}
	plan.Predict = d.predict
	return plan, err
}

func (d *drainCall) read(ctx context.Context) (err error) {
	if d.nodes, err = listNodes(ctx, d.client); err != nil {
		return err
	}
	node, err := followNode(d.nodes, d.spec.Node, d.node)
	if err != nil {
		return err
	}
	// A caller that was held up, and has lost the lock, must not drain a node that the next caller has finished.
	if d.inMaintenance && node.Spec.Labels[rolling.RecordKey] == "" {
		return errs.Conflict("another writer has removed its label %s", rolling.RecordKey)
	}
	if d.node = node; d.attachments == nil && !isDrained(node) {
		attached, err := listTasks(ctx, d.client, "runtime", string(engine.RuntimeNetworkAttachment))
		if err != nil {
			return err
		}
		d.attachments = new(len(filter(attached, d.occupies)))
	}
	workloads, tasks, err := readWorkloads(ctx, d.client)
	if err == nil {
		d.workloads, d.tasks = workloads, tasks
	}
	return err
}

// occupies reports whether a task has been handed to the node, and has not ended. A global service's task has its
// node from the start, and if it never fitted the node, it stays pending for good.
func (d *drainCall) occupies(task engine.Task) bool {
	return task.NodeID == d.node.ID && !hasEnded(task) && task.Status.State != engine.TaskStateNew && task.Status.State != engine.TaskStatePending
}

// checkNeverTwice catches a misspelt name, which would let the real service run twice.
func (d *drainCall) checkNeverTwice() (missing error) {
	for _, name := range d.spec.NeverTwice {
		if !slices.ContainsFunc(d.workloads, func(w workload) bool { return w.Spec.Name == name }) {
			missing = errs.Join(missing, errs.NotFound(kindService, name, "NeverTwice names %s, and there is no such service", name))
		}
	}
	return missing
}

// planDrain is for a node that is not drained yet.
func (d *drainCall) planDrain() (plan converge.Plan, _ error) {
	outlook := d.foresee()
	if i := slices.IndexFunc(d.nodes, isUnknown); i >= 0 {
		return converge.Undecided("%s %s", d.nodes[i].Description.Hostname, absenceOf(d.nodes[i])), nil
	} else if outlook.undecided != "" {
		return converge.Undecided("%s", outlook.undecided), nil
	}
	quorumWarnings, quorumErr := d.checkQuorum()
	if err := errs.Join(quorumErr, d.refusal(outlook)); err != nil {
		return plan, err
	}

	node, raised := d.node, map[string]engine.ServiceSpec{}
	if len(outlook.doubled) > 0 && node.Spec.Availability == engine.NodeAvailabilityActive {
		// Otherwise the extra tasks could start on this very node.
		plan.Steps = append(plan.Steps, d.availabilityStep(stepPause, node, engine.NodeAvailabilityPause))
		node.Spec.Availability = engine.NodeAvailabilityPause
	}
	for _, w := range outlook.doubled {
		raised[w.ID] = withExtra(w.Spec, node.ID)
		step := scaleStep(d.client, "raise", w.Service, w.Spec, raised[w.ID])
		if w.PreviousSpec != nil && replacesTasks(*w.PreviousSpec, w.Spec) {
			step.Warnings = []string{"service " + w.Spec.Name + ": Docker keeps one earlier spec, so a rollback can no longer undo the last update"}
		}
		plan.Steps = append(plan.Steps, step)
	}

	drain := d.availabilityStep(stepDrain, node, engine.NodeAvailabilityDrain)
	drain.Warnings = slices.Concat(quorumWarnings, outlook.losses, outlook.warnings)
	if *d.attachments > 0 {
		drain.Warnings = append(drain.Warnings, "a drain stops only the tasks of services, and not the "+counted(*d.attachments, "container")+" on the swarm's networks")
	}
	if len(outlook.awaited) > 0 {
		plan.Later, plan.Wait = []converge.Step{drain}, converge.Status("before the drain: %s", errs.List(mostListed, outlook.awaited))
	} else {
		plan.Steps, plan.Wait = append(plan.Steps, drain), converge.Status("the node's tasks are being moved")
	}
	plan.Later = append(plan.Later, d.restoreSteps(raised)...)
	return plan, nil
}

func (d *drainCall) refusal(outlook outlook) error {
	if d.spec.Force || len(outlook.losses) == 0 {
		return nil
	}
	return errs.Refused("%s; change that, or set Force to accept it", strings.Join(outlook.losses, "; "))
}

// checkQuorum lets one of two managers, or the only manager, be drained: that is how managers are kept free of tasks.
func (d *drainCall) checkQuorum() (warnings []string, _ error) {
	rest := managersBesides(d.nodes, d.node.ID)
	if d.inMaintenance || !reachable(d.node) || rest.reachable == rest.total || rest.quorumOf(rest.total+1) {
		return nil, nil
	}
	risk := fmt.Sprintf("if the node stops, %d of %d managers are reachable, which is no quorum", rest.reachable, rest.total+1)
	if d.spec.BreakQuorum {
		return []string{risk}, nil
	}
	return nil, errs.Refused("%s; bring back the unreachable managers, or set BreakQuorum", risk)
}

func (d *drainCall) availabilityStep(name string, live dockerapi.Node, availability engine.NodeAvailability) converge.Step {
	next, changes := compareNode(live.Spec, NodeSpec{Availability: Availability(availability)})
	return converge.Step{
		Name: name, Action: ensure.Updated, Changes: changes,
		Write: func(ctx context.Context) converge.Outcome { return d.client.api.UpdateNode(ctx, live, next) },
	}
}

// hasExtra reports whether this node's drain has labelled the service.
func (d *drainCall) hasExtra(spec engine.ServiceSpec) bool {
	e, _ := extraOf(spec)
	return e.Node == d.node.ID
}

// restoreSteps takes the specs that earlier steps of the plan write, by the service's ID.
func (d *drainCall) restoreSteps(raised map[string]engine.ServiceSpec) (steps []converge.Step) {
	for _, w := range d.workloads {
		spec, isRaised := raised[w.ID]
		if !isRaised {
			spec = w.Spec
		}
		if d.hasExtra(spec) {
			steps = append(steps, scaleStep(d.client, "restore", w.Service, spec, withoutExtra(spec)))
		}
	}
	return steps
}

// Explain says what a failure has left behind.
func (d *drainCall) Explain(_ context.Context, err error, _ bool) error {
	raised := filter(d.workloads, func(w workload) bool { return d.hasExtra(w.Spec) })
	if len(raised) == 0 {
		return err
	}
	return fmt.Errorf("%w; the node's availability is left at %s, and these services keep an extra replica until the drain is repeated: %s",
		err, d.node.Spec.Availability, errs.List(mostListed, mapSlice(raised, func(w workload) string { return w.Spec.Name })))
}

// mostListed keeps a text about many services short.
const mostListed = 5
