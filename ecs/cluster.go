package ecs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
)

// EnsureCluster creates a cluster, or updates those of its settings that spec gives and that differ.
// It waits while the cluster is PROVISIONING or DEPROVISIONING: until the context's deadline, or else for
// 10 minutes. Dropping a capacity provider that is in use is [ensure.ErrRefused].
//
// When nothing differs it costs one request.
func EnsureCluster(ctx context.Context, c *awsecs.Client, spec ClusterSpec, opts *ensure.Options) (ClusterResult, error) {
	call := clusterCall{client: c, spec: spec}
	report, err := converge.Run(ctx, "ecs cluster "+spec.Name, &call, opts)
	return clusterResult(report, cmp.Or(call.written, call.read)), err
}

type clusterCall struct {
	client *awsecs.Client
	spec   ClusterSpec

	// The cluster as last read, and as a write returned it, which no stale read outranks.
	read, written *types.Cluster

	history history
}

func (c *clusterCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, c.client)
	c.spec.validate(&faults)
	return faults.Err(ensure.ErrInvalid)
}

func (c *clusterCall) Plan(ctx context.Context) (converge.Plan, error) {
	return c.history.review(c.plan(ctx))
}

func (c *clusterCall) plan(ctx context.Context) (plan converge.Plan, err error) {
	if c.read, err = describeCluster(ctx, c.client, c.spec.Name); err != nil {
		return plan, err
	}
	switch status := ptr.Value(ptr.Value(c.read).Status); status {
	case "":
		return c.planCreate()
	case statusActive:
		return c.planUpdate(ctx, c.read)
	case statusProvisioning:
		plan, err = c.planUpdate(ctx, c.read)
		plan.WaitFor = "the cluster is " + status
	case statusDeprovisioning:
		plan, err = c.planCreate()
		plan.WaitFor = "a deleted cluster of this name is still " + status
	default:
		err = errUnusable(status)
	}
	return plan, err
}

func errUnusable(status string) error {
	return fault.New(ensure.ErrRefused, "the cluster is %s; remove it with RemoveCluster, and create it again", status)
}

// Settle waits for a new cluster to be ready for services.
func (c *clusterCall) Settle(ctx context.Context) error {
	if ptr.Value(ptr.Value(c.written).Status) != statusProvisioning {
		return nil
	}
	retry.Answered(ctx)
	live, err := describeCluster(ctx, c.client, c.spec.Name)
	switch status := ptr.Value(ptr.Value(live).Status); {
	case err != nil:
		return failureInWait(err)
	case status == statusActive:
		c.written = live
		return nil
	case status == "" || status == statusProvisioning:
		return waiting("the cluster is %s", statusProvisioning)
	default:
		return errUnusable(status)
	}
}

func (c *clusterCall) planCreate() (converge.Plan, error) {
	_, tags := diff.Labels("tags", nil, c.spec.Tags, nil)
	_, settings := diff.Labels("settings", nil, settingValues(c.spec.Settings), nil)
	namespace, warnings := c.compareNamespace("")
	step := converge.Step{
		Name: "CreateCluster", Action: ensure.Created, Warnings: warnings,
		Changes: slices.Concat(
			[]ensure.Change{{Path: "status", Action: ensure.Created, After: statusActive}}, settings,
			diff.Creation(clusterRules, clusterConfiguration{c.spec.Configuration}), namespace, diff.Creation(clusterRules, c.spec.providers()), tags),
		Write:   c.create,
		Confirm: func() bool { return c.read != nil && c.satisfiedBy(c.read) },
	}
	refused := append(configurationRefusals(c.spec.Configuration), c.spec.providers().refusals()...)
	return converge.Plan{Steps: []converge.Step{step}, Warnings: refused.warnings()}, c.spec.providers().check(nil)
}

func (c *clusterCall) create(ctx context.Context) error {
	output, err := write(ctx, c.client.CreateCluster, c.spec.createInput())
	// If another writer has just created the cluster, ECS may return that one unchanged.
	if created := ptr.Value(output).Cluster; created != nil && !c.satisfiedBy(created) {
		return converge.Unclear(errors.New("CreateCluster returned a cluster with other settings"))
	}
	return keepReply(&c.written, ptr.Value(output).Cluster, err)
}

func (c *clusterCall) satisfiedBy(live *types.Cluster) bool {
	update, _ := c.updateStep(live)
	_, tags := diff.Labels("tags", settableTags(live.Tags), c.spec.Tags, nil)
	return len(update.Changes)+len(tags)+len(c.spec.compareProviders(live, nil).Changes) == 0
}

func (c *clusterCall) planUpdate(ctx context.Context, live *types.Cluster) (converge.Plan, error) {
	var plan converge.Plan
	if update, refused := c.updateStep(live); len(update.Changes) > 0 {
		plan.Steps, plan.Warnings = append(plan.Steps, update), refused.warnings()
	} else {
		plan.Warnings = update.Warnings
	}
	if err := c.planProviders(ctx, &plan, live); err != nil {
		return plan, err
	}
	tags, err := mergeTags(live.Tags, c.spec.Tags, c.spec.RemoveTags)
	plan.Steps = append(plan.Steps, tags.steps(c.client, live.ClusterArn)...)
	confirmIf(plan.Steps, func() bool { return c.read != nil && *c.read.Status != statusDeprovisioning })
	return plan, err
}

// updateStep sends only the parts that differ, each of them whole.
func (c *clusterCall) updateStep(live *types.Cluster) (converge.Step, refusals) {
	input := &awsecs.UpdateClusterInput{Cluster: &c.spec.Name}
	values, settings := diff.Labels("settings", settingValues(live.Settings), settingValues(c.spec.Settings), nil)
	if len(settings) > 0 {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			input.Settings = append(input.Settings, types.ClusterSetting{Name: types.ClusterSettingName(name), Value: new(values[name])})
		}
	}
	var configuration []ensure.Change
	input.Configuration, configuration = mergeConfiguration(live.Configuration, c.spec.Configuration)
	namespace, warnings := c.compareNamespace(ptr.Value(ptr.Value(live.ServiceConnectDefaults).Namespace))
	if len(namespace) > 0 {
		input.ServiceConnectDefaults = &types.ClusterServiceConnectDefaultsRequest{Namespace: c.spec.ServiceConnectNamespace}
	}
	return converge.Step{
		Name: "UpdateCluster", Action: ensure.Updated, Changes: slices.Concat(settings, configuration, namespace), Warnings: warnings,
		Write: func(ctx context.Context) error {
			output, err := write(ctx, c.client.UpdateCluster, input)
			return keepReply(&c.written, ptr.Value(output).Cluster, err)
		},
	}, configurationRefusals(input.Configuration)
}

func (c *clusterCall) compareNamespace(live string) (changes []ensure.Change, warnings []string) {
	const path = "serviceConnectNamespace"
	switch want := ptr.Value(cmp.Or(c.spec.ServiceConnectNamespace, &live)); {
	case want == live:
		return nil, nil
	case want == "":
		return []ensure.Change{{Path: path, Action: ensure.Removed, Before: live}}, nil
	case isARN(live) && !isARN(want):
		// A namespace's ARN holds an ID and no name, so only Cloud Map could match the two.
		return nil, []string{path + " is left as it is: ECS has it as " + live + ", and a name cannot be compared with that; give an ARN to manage it"}
	case !isARN(want):
		warnings = []string{"ECS creates the Cloud Map namespace " + want + " if there is none"}
		fallthrough
	default:
		change := ensure.Change{Path: path, Action: ensure.Updated, Before: live, After: want}
		if live == "" {
			change.Action = ensure.Created
		}
		return []ensure.Change{change}, warnings
	}
}
