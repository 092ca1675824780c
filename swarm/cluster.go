package swarm

import (
	"context"
	"strconv"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// EnsureCluster creates a swarm on a daemon that is in none, or updates the one that it manages.
//
// It waits for a CA rotation to end, so the tokens that it returns are the ones that work. As that
// needs every node, starting one while a node is down is [ensure.ErrRefused]. The wait lasts until
// the context's deadline, or else 10 minutes.
func EnsureCluster(ctx context.Context, c *Client, spec ClusterSpec, opts *ensure.Options) (ClusterResult, error) {
	call := clusterCall{clusterView: clusterView{client: c}, spec: spec}
	report, err := converge.Run(ctx, c.at(clusterResource), &call, opts)
	return ClusterResult{Report: report, Cluster: call.cluster()}, err
}

type clusterCall struct {
	clusterView
	spec ClusterSpec

	ca      signingCA
	created bool // by this call, as far as it can tell
	rotates bool // this call's update starts a CA rotation
}

func (c *clusterCall) Validate(context.Context) error {
	var faults fault.List
	c.client.validate(&faults, "the client")
	c.spec.Availability = c.spec.Availability.normal()
	c.spec.validate(&faults)
	c.ca = parseSigningCA(&faults, c.spec)
	return faults.Err(ensure.ErrInvalid)
}

func (c *clusterCall) Plan(ctx context.Context) (converge.Plan, error) {
	switch err := c.read(ctx); {
	case refusedAs(err, inactive):
		steps, err := c.firstSettings()
		return converge.Plan{Steps: append([]converge.Step{c.initStep()}, steps...)}, err
	case err != nil && (c.created || c.live.RootRotationInProgress):
		return converge.Plan{}, awaitManager(err)
	case err != nil:
		return converge.Plan{}, err
	case c.created:
		steps, err := c.firstSettings()
		return converge.Plan{Steps: steps}, err
	}

	plan := converge.Plan{Warnings: creationOnlyWarnings(c.live.ClusterInfo, c.spec)}
	update, err := c.compare(ctx)
	if err != nil {
		return plan, err
	}
	if len(update.changes) > 0 {
		plan.Steps = []converge.Step{{
			Name: "SwarmUpdate", Action: ensure.Updated, Changes: update.changes,
			Write: func(ctx context.Context) error { return c.update(ctx, update.spec, engine.UpdateFlags{}) },
		}}
	}
	return plan, c.noteStalledRotation(ctx, &plan)
}

func (c *clusterCall) compare(ctx context.Context) (clusterUpdate, error) {
	update, err := compareCluster(c.live.ClusterInfo, c.spec, c.ca)
	switch {
	case err != nil:
		return update, err
	case c.live.RootRotationInProgress && (update.rotates || c.ca.cert != ""):
		// Its target cannot be read, so there is nothing to compare with until it ends.
		return update, c.awaitRotation(ctx)
	case update.rotates:
		c.rotates = true
		return update, c.checkRotatable(ctx)
	default:
		return update, nil
	}
}

// Settle reads the swarm back, waits for a CA rotation, and makes sure that no other writer has undone the update.
func (c *clusterCall) Settle(ctx context.Context) error {
	if c.rotates || c.live.RootRotationInProgress {
		retry.Answered(ctx)
	}
	if err := c.clusterView.Settle(ctx); err != nil {
		return err
	}
	if again, err := compareCluster(c.live.ClusterInfo, c.spec, c.ca); err == nil && len(again.changes) > 0 {
		return errOverwritten(again.changes)
	}
	return nil
}

// initStep leaves the settings to a step of their own. The daemon too applies them after the swarm
// exists, but would report their refusal as if nothing had been made.
func (c *clusterCall) initStep() converge.Step {
	spec, at := c.spec, c.spec.endpoints().forDaemon()
	request := engine.InitRequest{
		AdvertiseAddr:   at.advertise,
		ListenAddr:      at.listen,
		DataPathAddr:    at.dataPath,
		DataPathPort:    uint32(spec.DataPathPort), //nolint:gosec // validated
		DefaultAddrPool: spec.addrPool(),
		SubnetSize:      uint32(spec.SubnetSize), //nolint:gosec // validated
		Availability:    engine.NodeAvailability(spec.Availability),
	}
	further := map[string]string{"availability": string(spec.Availability)}
	if spec.DataPathPort != 0 {
		further["dataPathPort"] = strconv.Itoa(spec.DataPathPort)
	}
	if spec.SubnetSize != 0 {
		further["subnetSize"] = strconv.Itoa(spec.SubnetSize)
	}
	if len(spec.DefaultAddrPool) > 0 {
		further["defaultAddrPool"] = diff.List(spec.DefaultAddrPool)
	}

	return converge.Step{
		Name: "SwarmInit", Action: ensure.Created,
		Changes: append([]ensure.Change{stateChange(inactive, manager)}, spec.endpoints().changes(further)...),
		Write: func(ctx context.Context) error {
			c.outdated = true
			err := c.client.api.Init(ctx, request)
			if dockerapi.Says(err, "error updating cluster settings") {
				err = nil // the swarm exists, and the request had none: another writer was first
			}
			err = dockerapi.WriteFailure(err)
			c.created = c.created || err == nil || converge.IsUnclear(err)
			return err
		},
	}
}

// firstSettings returns the step, if any, that gives a new swarm its settings.
func (c *clusterCall) firstSettings() ([]converge.Step, error) {
	fromNothing, err := compareCluster(engine.ClusterInfo{}, c.spec, c.ca)
	var changes []ensure.Change
	for _, change := range fromNothing.changes {
		// Every new swarm gets tokens and a key, so they are no news.
		if !change.Sensitive || strings.HasSuffix(change.Path, passwordPath) {
			change.Action, change.Before = ensure.Created, ""
			changes = append(changes, change)
		}
	}
	if len(changes) == 0 {
		return nil, err
	}
	return []converge.Step{{Name: "SwarmUpdate", Action: ensure.Updated, Changes: changes, Write: c.writeFirstSettings}}, err
}

func (c *clusterCall) writeFirstSettings(ctx context.Context) error {
	if err := c.read(ctx); err != nil {
		return err
	}
	update, err := c.compare(ctx)
	if err != nil || len(update.changes) == 0 {
		return err
	}
	return c.update(ctx, update.spec, engine.UpdateFlags{})
}
