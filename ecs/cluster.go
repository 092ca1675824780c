package ecs

import (
	"cmp"
	"context"
	"maps"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/fault"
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
}

func (c *clusterCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, c.client)
	c.spec.validate(&faults)
	return faults.Err(ensure.ErrInvalid)
}

func (c *clusterCall) Plan(ctx context.Context) (plan converge.Plan, err error) {
	if c.read, err = describeCluster(ctx, c.client, c.spec.Name); err != nil {
		return plan, err
	}
	switch status := ptr.Value(ptr.Value(c.read).Status); status {
	case "":
		return c.planCreate()
	case statusActive:
		return c.planUpdate(c.read)
	case statusProvisioning:
		plan, err = c.planUpdate(c.read)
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
	live, err := describeCluster(ctx, c.client, c.spec.Name)
	switch status := ptr.Value(ptr.Value(live).Status); {
	case err != nil:
		return err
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
	var faults fault.List
	c.spec.providers().validate(&faults)
	_, tags := diff.Labels("tags", nil, c.spec.Tags, nil)
	_, settings := diff.Labels("settings", nil, settingValues(c.spec.Settings), nil)
	namespace, warnings := c.compareNamespace("")
	step := converge.Step{
		Name: "CreateCluster", Action: ensure.Created, Warnings: warnings,
		Changes: slices.Concat(
			[]ensure.Change{{Path: "status", Action: ensure.Created, After: statusActive}}, settings,
			diff.Creation(clusterRules, clusterConfiguration{c.spec.Configuration}), namespace, diff.Creation(clusterRules, c.spec.providers()), tags),
		Write: func(ctx context.Context) error {
			output, err := write(ctx, c.client.CreateCluster, c.spec.createInput())
			return keepReply(&c.written, ptr.Value(output).Cluster, err)
		},
	}
	return converge.Plan{Steps: []converge.Step{step}}, faults.Err(ensure.ErrInvalid)
}

func (c *clusterCall) planUpdate(live *types.Cluster) (converge.Plan, error) {
	var plan converge.Plan
	if update := c.updateStep(live); len(update.Changes) > 0 {
		plan.Steps = append(plan.Steps, update)
	} else {
		plan.Warnings = update.Warnings
	}

	var faults fault.List
	providers := diff.Merge(clusterRules, clusterProviders{live.CapacityProviders, live.DefaultCapacityProviderStrategy}, c.spec.providers())
	if len(providers.Changes) > 0 {
		providers.Merged.validate(&faults)
		plan.Steps = append(plan.Steps, c.providersStep(providers))
	}
	tags, err := mergeTags(live.Tags, c.spec.Tags, c.spec.RemoveTags)
	plan.Steps = append(plan.Steps, tags.steps(c.client, live.ClusterArn)...)
	return plan, cmp.Or(faults.Err(ensure.ErrInvalid), err)
}

// updateStep sends only the parts that differ, each of them whole.
func (c *clusterCall) updateStep(live *types.Cluster) converge.Step {
	input := &awsecs.UpdateClusterInput{Cluster: &c.spec.Name}
	values, settings := diff.Labels("settings", settingValues(live.Settings), settingValues(c.spec.Settings), nil)
	if len(settings) > 0 {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			input.Settings = append(input.Settings, types.ClusterSetting{Name: types.ClusterSettingName(name), Value: new(values[name])})
		}
	}
	configuration := diff.Merge(clusterRules, clusterConfiguration{live.Configuration}, clusterConfiguration{c.spec.Configuration})
	input.Configuration = configuration.Patch.Configuration
	namespace, warnings := c.compareNamespace(ptr.Value(ptr.Value(live.ServiceConnectDefaults).Namespace))
	if len(namespace) > 0 {
		input.ServiceConnectDefaults = &types.ClusterServiceConnectDefaultsRequest{Namespace: c.spec.ServiceConnectNamespace}
	}
	return converge.Step{
		Name: "UpdateCluster", Action: ensure.Updated, Changes: slices.Concat(settings, configuration.Changes, namespace), Warnings: warnings,
		Write: func(ctx context.Context) error {
			output, err := write(ctx, c.client.UpdateCluster, input)
			return keepReply(&c.written, ptr.Value(output).Cluster, err)
		},
	}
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

func (c *clusterCall) providersStep(update diff.Update[clusterProviders]) converge.Step {
	input := &awsecs.PutClusterCapacityProvidersInput{
		Cluster: &c.spec.Name,
		// Both are required, so neither may be nil.
		CapacityProviders:               append([]string{}, update.Merged.CapacityProviders...),
		DefaultCapacityProviderStrategy: append([]types.CapacityProviderStrategyItem{}, update.Merged.DefaultCapacityProviderStrategy...),
	}
	return converge.Step{
		Name: "PutClusterCapacityProviders", Action: ensure.Updated, Changes: update.Changes,
		Write: func(ctx context.Context) error {
			output, err := write(ctx, c.client.PutClusterCapacityProviders, input)
			return keepReply(&c.written, ptr.Value(output).Cluster, err)
		},
	}
}
