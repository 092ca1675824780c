package swarm

import (
	"context"
	"errors"
	"strconv"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// EnsureCluster creates a swarm if the daemon is not in one, or updates the swarm that the daemon manages.
//
// It waits for a CA rotation to end, so the tokens that it returns are valid. The wait lasts until the context's
// deadline, or else 10 minutes. A rotation needs every node, so starting one while a node is down returns [ensure.ErrRefused].
func EnsureCluster(ctx context.Context, c *Client, spec ClusterSpec, opts *ensure.Options) (ClusterResult, error) {
	spec.Availability = spec.Availability.normal()
	call := clusterCall{clusterView: clusterView{client: c}, spec: spec, ca: parseSigningCA(new(errs.Problems), spec)}
	report, err := converge.Run(ctx, c.daemonCall(kindCluster), &call, opts)
	return ClusterResult{Report: report, Cluster: call.cluster()}, err
}

const stepInit = "SwarmInit"

type clusterCall struct {
	clusterView
	spec ClusterSpec

	ca      signingCA
	rotates bool // this call's update starts a CA rotation
}

func (c *clusterCall) Validate(problems *errs.Problems) {
	c.client.validate(problems, "client")
	problems.Include("", c.spec.Validate())
}

func (c *clusterCall) Plan(ctx context.Context, past converge.History) (converge.Plan, error) {
	switch err := c.read(ctx); {
	case refusedAs(err, inactive):
		refusal, _ := errors.AsType[*stateError](err)
		steps, err := c.firstSettings()
		return converge.Plan{
			Steps:   append([]converge.Step{c.initStep()}, steps...),
			Predict: func(ctx context.Context) { c.predictCreation(ctx, refusal.local.Hostname) },
		}, err
	case err != nil && (past.Sent(stepInit) || c.live.RootRotationInProgress):
		return converge.Plan{}, awaitManager(err)
	case err != nil:
		return converge.Plan{}, err
	case past.Sent(stepInit):
		steps, err := c.firstSettings()
		return converge.Plan{Steps: steps}, err
	}

	update, outcome := c.compare(ctx)
	if !outcome.Succeeded() {
		return undecided(outcome)
	}
	plan := converge.Plan{Warnings: creationOnlyWarnings(c.live.ClusterInfo, c.spec)}
	if len(update.changes) > 0 {
		plan.Steps = []converge.Step{{
			Name: "SwarmUpdate", Action: ensure.Updated, Changes: update.changes, Withheld: c.withheld(update), Confirm: c.isSameSwarm(),
			Write: func(ctx context.Context) converge.Outcome { return c.update(ctx, update.spec, engine.UpdateFlags{}) },
		}}
		plan.Predict = func(ctx context.Context) { c.predictUpdate(ctx, update) }
	}
	err := c.noteStalledRotation(ctx, &plan)
	return plan, err
}

// withheld returns the passwords, keys and tokens that the update's changes do not show.
func (c *clusterCall) withheld(update clusterUpdate) any {
	passwords := func(spec engine.Spec) []string {
		return mapSlice(spec.CAConfig.ExternalCAs, func(ca *engine.ExternalCA) string {
			_, password := splitPassword(ptr.Value(ca).URL)
			return password
		})
	}
	return []any{passwords(c.live.Spec), passwords(update.spec), update.spec.CAConfig.SigningCAKey, c.credentialsIn(update.changes)}
}

// compare returns an update that may be sent only if the outcome is a success.
func (c *clusterCall) compare(ctx context.Context) (clusterUpdate, converge.Outcome) {
	update, err := compareCluster(c.live.ClusterInfo, c.spec, c.ca)
	switch {
	case err != nil:
		return update, converge.Failed(err)
	case c.live.RootRotationInProgress && (update.rotates || c.ca.cert != ""):
		// The new root cannot be read, so there is nothing to compare with until the rotation ends.
		return update, c.awaitRotation(ctx)
	case update.rotates:
		c.rotates = true
		return update, converge.Failed(c.checkRotatable(ctx))
	default:
		return update, converge.Done()
	}
}

// Settle reads the swarm back, waits for a CA rotation, and makes sure that no other writer has undone the update.
func (c *clusterCall) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if c.rotates || c.live.RootRotationInProgress {
		converge.BeginWait(ctx)
	}
	if outcome := c.clusterView.Settle(ctx, past); !outcome.Succeeded() {
		return outcome
	}
	if again, err := compareCluster(c.live.ClusterInfo, c.spec, c.ca); err == nil && len(again.changes) > 0 {
		return converge.Failed(errOverwritten(again.changes))
	}
	return converge.Done()
}

// initStep leaves the settings to a step of their own. The daemon too applies them after the swarm
// exists, but would report a rejected setting as if no swarm had been created.
func (c *clusterCall) initStep() converge.Step {
	spec, at := c.spec, c.spec.endpoints().forDaemon()
	request := engine.InitRequest{
		AdvertiseAddr:   at.advertise,
		ListenAddr:      at.listen,
		DataPathAddr:    at.dataPath,
		DataPathPort:    uint32(spec.DataPathPort), //nolint:gosec // validated
		DefaultAddrPool: spec.addrPool(),
		SubnetSize:      spec.subnetSize(),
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
		Name: stepInit, Action: ensure.Created,
		Changes: append([]ensure.Change{stateChange(inactive, manager)}, spec.endpoints().changes(further)...),
		Write: func(ctx context.Context) converge.Outcome {
			err := c.client.api.Init(ctx, request)
			if dockerapi.MessageContains(err, "error updating cluster settings") {
				// The swarm exists. The request had no settings, so it only lost a race with another writer.
				return converge.Done()
			}
			return dockerapi.WriteOutcome(err)
		},
	}
}

// firstSettings returns the step, if any, that gives a new swarm its settings.
func (c *clusterCall) firstSettings() ([]converge.Step, error) {
	fromNothing, err := compareCluster(engine.ClusterInfo{}, c.spec, c.ca)
	var changes []ensure.Change
	for _, change := range fromNothing.changes {
		// Every new swarm gets tokens and a key, so the report leaves them out.
		if !change.Sensitive || strings.HasSuffix(change.Path, passwordPath) {
			change.Action, change.Before = ensure.Created, ""
			changes = append(changes, change)
		}
	}
	if len(changes) == 0 {
		return nil, err
	}
	return []converge.Step{{Name: "SwarmUpdate", Action: ensure.Updated, Changes: changes, Withheld: c.withheld(fromNothing), Write: c.writeFirstSettings}}, err
}

func (c *clusterCall) writeFirstSettings(ctx context.Context) converge.Outcome {
	if err := c.read(ctx); err != nil {
		return converge.Failed(err)
	}
	update, outcome := c.compare(ctx)
	if !outcome.Succeeded() || len(update.changes) == 0 {
		return outcome
	}
	return c.update(ctx, update.spec, engine.UpdateFlags{})
}
