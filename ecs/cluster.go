package ecs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// ClusterResult is the outcome of [EnsureCluster] or [RemoveCluster]. Its own fields are empty
// when there is no such cluster, as in a dry run that would create it.
type ClusterResult struct {
	ensure.Report

	// ARN identifies the cluster.
	ARN string `json:"arn,omitempty"`

	// Cluster is the cluster as ECS last returned it, which is before any change of tags.
	Cluster *types.Cluster `json:"-"`
}

func clusterResult(report ensure.Report, cluster *types.Cluster) ClusterResult {
	return ClusterResult{Report: report, ARN: ptr.Value(ptr.Value(cluster).ClusterArn), Cluster: cluster}
}

// EnsureCluster creates a cluster, or updates the settings that spec gives and that differ.
// It waits while the cluster is PROVISIONING or DEPROVISIONING: up to the context's deadline, or else for
// 10 minutes. Dropping a capacity provider that is in use is [ensure.ErrRefused].
//
// When nothing differs it costs one request.
func EnsureCluster(ctx context.Context, c *awsecs.Client, spec ClusterSpec, opts *ensure.Options) (ClusterResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := clusterCall{client: client, spec: spec}
	report, err := converge.Run(ctx, subject(ecsapi.ClusterKind, spec.Name), &call, opts)
	return clusterResult(report, cmp.Or(call.written, call.read)), err
}

type clusterCall struct {
	client *ecsapi.Client
	spec   ClusterSpec

	// The cluster as last read, and as a write returned it. A read can be stale, so the write's counts for more.
	read, written *types.Cluster
	// managedProviders holds the cluster's Managed Instances providers, if the plan had to read them.
	managedProviders []string
}

func (c *clusterCall) Validate(problems *errs.Problems) {
	validateClient(problems, c.client)
	problems.Include("", c.spec.Validate())
}

func (c *clusterCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, err error) {
	if c.read, err = c.client.DescribeCluster(ctx, c.spec.Name); err != nil {
		return plan, err
	}
	switch status := ptr.Value(ptr.Value(c.read).Status); status {
	case "":
		return c.planCreate()
	case ecsapi.Active:
		return c.planUpdate(ctx, c.read)
	case ecsapi.Provisioning:
		plan, err = c.planUpdate(ctx, c.read)
		return waitFirst(converge.Status("the cluster is %s", status), plan), err
	case ecsapi.Deprovisioning:
		plan, err = c.planCreate()
		return waitFirst(converge.Status("a deleted cluster of this name is still %s", status), plan), err
	default:
		return plan, errUnusable(status)
	}
}

// activeCluster describes a cluster that must exist. A cluster that is missing or being deleted is ensure.ErrNotFound.
func activeCluster(ctx context.Context, client *ecsapi.Client, cluster string) (*types.Cluster, error) {
	name := ecsapi.ClusterName(cluster)
	live, err := client.DescribeCluster(ctx, name)
	if err != nil || live == nil || ptr.Value(live.Status) == ecsapi.Deprovisioning {
		return nil, cmp.Or(err, errs.NotFound(ecsapi.ClusterKind, name, "create it first, or check the region"))
	}
	return live, nil
}

func errUnusable(status string) error {
	return errs.Refused("the cluster is %s; remove it with RemoveCluster, and create it again", status)
}

// Settle waits for a new cluster to be ready for services.
func (c *clusterCall) Settle(ctx context.Context, _ converge.History) converge.Outcome {
	if ptr.Value(ptr.Value(c.written).Status) != ecsapi.Provisioning {
		return converge.Done()
	}
	converge.BeginWait(ctx)
	live, err := c.client.DescribeCluster(ctx, c.spec.Name)
	switch status := ptr.Value(ptr.Value(live).Status); {
	case err != nil:
		return converge.Failed(err)
	case status == ecsapi.Active:
		c.written = live
		return converge.Done()
	case status == "" || status == ecsapi.Provisioning:
		return converge.Waiting("the cluster is %s", ecsapi.Provisioning)
	default:
		return converge.Failed(errUnusable(status))
	}
}

func (c *clusterCall) planCreate() (converge.Plan, error) {
	_, tags := diff.Labels("tags", nil, c.spec.Tags, nil)
	_, settings := diff.Labels("settings", nil, settingValues(c.spec.Settings), nil)
	namespace, warnings := c.compareNamespace("")
	step := converge.Step{
		Name: "CreateCluster", Action: ensure.Created, Warnings: warnings,
		Changes: slices.Concat(
			[]ensure.Change{{Path: "status", Action: ensure.Created, After: ecsapi.Active}}, settings,
			diff.Creation(clusterRules, clusterConfiguration{c.spec.Configuration}), namespace, diff.Creation(clusterRules, c.spec.providers()), tags),
		Write:   c.create,
		Confirm: func() bool { return c.read != nil && c.satisfiedBy(c.read) },
	}
	refused := append(configurationRefusals(c.spec.Configuration), c.spec.providers().refusals()...)
	plan := converge.Plan{Steps: []converge.Step{step}, Warnings: refused.warnings(), Predict: func(ctx context.Context) { c.predict(ctx, nil) }}
	return plan, c.spec.providers().check(nil)
}

func (c *clusterCall) create(ctx context.Context) converge.Outcome {
	output, outcome := ecsapi.Write(ctx, c.client.CreateCluster, c.spec.createInput())
	// If another writer has just created the cluster, ECS may return that writer's cluster unchanged.
	if created := ptr.Value(output).Cluster; created != nil && !c.satisfiedBy(created) {
		return converge.Unclear(errors.New("CreateCluster returned a cluster with other settings"))
	}
	return awsapi.Keep(&c.written, ptr.Value(output).Cluster, outcome)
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
	if plan.Steps = append(plan.Steps, tags.steps(c.client, live.ClusterArn)...); len(plan.Steps) > 0 {
		plan.Predict = func(ctx context.Context) { c.predict(ctx, live) }
	}
	confirmIf(plan.Steps, func() bool { return c.read != nil && *c.read.Status != ecsapi.Deprovisioning })
	return plan, err
}

// updateStep sends only the parts that differ, each of them whole.
func (c *clusterCall) updateStep(live *types.Cluster) (converge.Step, refusals) {
	input := &awsecs.UpdateClusterInput{Cluster: &c.spec.Name}
	values, settings := diff.Labels("settings", settingValues(live.Settings), settingValues(c.spec.Settings), nil)
	if len(settings) > 0 {
		input.Settings = settingList(values)
	}
	var configuration []ensure.Change
	input.Configuration, configuration = mergeConfiguration(live.Configuration, c.spec.Configuration)
	namespace, warnings := c.compareNamespace(ptr.Value(ptr.Value(live.ServiceConnectDefaults).Namespace))
	if len(namespace) > 0 {
		input.ServiceConnectDefaults = &types.ClusterServiceConnectDefaultsRequest{Namespace: c.spec.ServiceConnectNamespace}
	}
	return converge.Step{
		Name: "UpdateCluster", Action: ensure.Updated, Changes: slices.Concat(settings, configuration, namespace), Warnings: warnings,
		Write: func(ctx context.Context) converge.Outcome {
			output, outcome := ecsapi.Write(ctx, c.client.UpdateCluster, input)
			return awsapi.Keep(&c.written, ptr.Value(output).Cluster, outcome)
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
	case ecsapi.IsARN(live) && !ecsapi.IsARN(want):
		// A namespace's ARN holds an ID and no name, so only Cloud Map could match the two.
		return nil, []string{path + " is left as it is: ECS has it as " + live + ", and a name cannot be compared with an ARN; give an ARN to manage it"}
	case !ecsapi.IsARN(want):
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
