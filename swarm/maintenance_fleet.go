package swarm

import (
	"context"
	"encoding/json"
	"maps"
	"sync/atomic"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/rolling"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

type fleetNode = rolling.Node[dockerapi.Node]

// fleet is a swarm as package rolling sees it.
type fleet struct {
	client *Client
	spec   MaintenanceSpec

	// draining has room for one drain. Two drains at once could each count on a task, or on space, that the other takes away.
	draining chan struct{}

	memo    atomic.Pointer[dockerapi.Memo] // for the dry runs that follow the latest list of nodes
	checked atomic.Bool                    // the names in the spec have been found
	locked  atomic.Bool                    // the call has tried to take the lock, so Work may have stopped a manager
}

func newFleet(c *Client, spec MaintenanceSpec) *fleet {
	return &fleet{client: c, spec: spec, draining: make(chan struct{}, 1)}
}

func (f *fleet) Nodes(ctx context.Context) ([]fleetNode, error) {
	memo := new(dockerapi.Memo)
	nodes, err := listNodes(memo.Context(ctx), f.client)
	if err != nil {
		return nil, f.readFailure(ctx, err)
	}
	if f.memo.Store(memo); !f.checked.Load() {
		for _, name := range f.spec.Nodes {
			_, notFound := followNode(nodes, name, dockerapi.Node{})
			err = errs.Join(err, notFound)
		}
		f.checked.Store(err == nil)
	}
	return mapSlice(nodes, f.describe), err
}

func (f *fleet) Reread(ctx context.Context, node fleetNode) (*fleetNode, error) {
	nodes, err := listNodes(f.pooled(ctx, converge.IsDryRun(ctx)), f.client)
	if matches := findNodes(nodes, node.ID); len(matches) > 0 {
		return new(f.describe(matches[0])), nil
	}
	return nil, f.readFailure(ctx, err)
}

// pooled keeps the requests of a dry run from growing with the number of nodes.
func (f *fleet) pooled(ctx context.Context, dry bool) context.Context {
	if dry {
		return f.memo.Load().Context(ctx)
	}
	return ctx
}

func (f *fleet) readFailure(ctx context.Context, err error) error {
	if f.locked.Load() {
		err = awaitManagerUnlessDry(ctx, err)
	}
	return f.client.asPrerequisite(err)
}

func (f *fleet) describe(node dockerapi.Node) fleetNode {
	described := fleetNode{
		Native: node, ID: node.ID, Name: node.Description.Hostname, Selected: f.spec.selects(node),
		Manager: inRaft(node), Leader: decodeNode(node).Leader, Down: absenceOf(node), Silent: (isDown(node) || inRaft(node)) && !reachable(node),
		Availability: string(node.Spec.Availability), InService: node.Spec.Availability == engine.NodeAvailabilityActive, Drained: isDrained(node),
		Stored: node.Spec.Labels,
	}
	if !isDown(node) {
		described.Busy = described.Down // within a minute, the node is either up or down
	}
	return described
}

func (f *fleet) Edit(node fleetNode, values map[string]string, availability string) rolling.Write {
	live := node.Native
	next, changes := compareNode(live.Spec, NodeSpec{Availability: Availability(availability)})
	next.Labels = withValues(live.Spec.Labels, values)
	return rolling.Write{
		Changes: changes,
		Send:    func(ctx context.Context) converge.Outcome { return f.client.api.UpdateNode(ctx, live, next) },
		Predict: func(ctx context.Context) { predictNode(ctx, f.client, live, next) },
	}
}

// withValues returns new labels in which each value is set, or deleted if it is empty.
func withValues(labels, values map[string]string) map[string]string {
	merged := diff.Overlay(labels, values)
	maps.DeleteFunc(merged, func(key, value string) bool {
		_, given := values[key]
		return given && value == ""
	})
	return merged
}

func (f *fleet) Drain(ctx context.Context, node fleetNode, opts *ensure.Options) (ensure.Report, error) {
	if !opts.DryRun {
		select {
		case <-ctx.Done():
			return ensure.Report{}, ctx.Err()
		case f.draining <- struct{}{}:
			defer func() { <-f.draining }()
		}
	}
	call := drainCall{client: f.client, spec: f.spec.Drain, inMaintenance: true}
	call.spec.Node, call.spec.StartFirst = node.ID, !f.spec.StopFirst
	result, err := call.run(f.pooled(ctx, opts.DryRun), node.Name, opts)
	return result.Report, err
}

func (f *fleet) AwaitReturn(ctx context.Context, node fleetNode, _ string, opts *ensure.Options) (ensure.Report, error) {
	call := nodeWaitCall{client: f.client, wait: NodeWait{Node: node.ID, Timeout: f.spec.ReturnTimeout}}
	result, err := call.run(f.pooled(ctx, opts.DryRun), node.Name, opts)
	return result.Report, err
}

// lockKey is the cluster's label while a maintenance runs. Every later release must read what this release stores.
const lockKey = rolling.RecordKey + ".lock"

// storedLock is the value of lockKey.
type storedLock struct {
	Holder  string    `json:"holder"`
	Renewed time.Time `json:"renewed"`
	Seconds int64     `json:"seconds"`
}

func (f *fleet) ReadLock(ctx context.Context) (rolling.Hold, rolling.WriteLock, error) {
	live, err := inspectSwarm(ctx, f.client)
	if err != nil {
		return rolling.Hold{}, nil, f.readFailure(ctx, err)
	}
	var lock storedLock
	if text := live.Spec.Labels[lockKey]; text != "" && (json.Unmarshal([]byte(text), &lock) != nil || lock.Holder == "") {
		return rolling.Hold{}, nil, errs.Refused("the cluster's label %s is not a lock; remove it with EnsureCluster and RemoveLabels", lockKey)
	}
	write := func(ctx context.Context, next rolling.Hold) converge.Outcome {
		f.locked.Store(true)
		var text []byte
		if next.Holder != "" {
			text, _ = json.Marshal(storedLock{next.Holder, next.Renewed.UTC(), int64(next.Duration / time.Second)}) // these always encode
		}
		spec := live.Spec
		spec.Labels = withValues(spec.Labels, map[string]string{lockKey: string(text)})
		view := clusterView{client: f.client, live: live}
		return view.update(ctx, spec, engine.UpdateFlags{})
	}
	return rolling.Hold{Holder: lock.Holder, Renewed: lock.Renewed, Duration: time.Duration(lock.Seconds) * time.Second}, write, nil
}
