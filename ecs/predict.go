package ecs

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/ptr"
)

// This file works out what clusters and revisions would be after a plan, for the later calls of a dry run.

// predict records the cluster after the spec has been applied to live, which is nil for a creation.
func (c *clusterCall) predict(ctx context.Context, live *types.Cluster) {
	// An account can have another default, which the cluster would show only once it exists.
	insights := types.ClusterSetting{Name: types.ClusterSettingNameContainerInsights, Value: new("disabled")}
	future := *cmp.Or(live, &types.Cluster{ClusterName: &c.spec.Name, Settings: []types.ClusterSetting{insights}})

	future.Status, future.Tags = new(ecsapi.Active), predictTags(future.Tags, c.spec.Tags, c.spec.RemoveTags)
	future.Settings = settingList(diff.Overlay(settingValues(future.Settings), settingValues(c.spec.Settings)))
	if configuration, _ := mergeConfiguration(future.Configuration, c.spec.Configuration); configuration != nil {
		future.Configuration = configuration
	}
	providers := c.spec.compareProviders(&future, c.managedProviders).Merged
	future.CapacityProviders = slices.Concat(providers.CapacityProviders, c.managedProviders)
	future.DefaultCapacityProviderStrategy = providers.DefaultCapacityProviderStrategy
	if changes, _ := c.compareNamespace(ptr.Value(ptr.Value(future.ServiceConnectDefaults).Namespace)); len(changes) > 0 {
		future.ServiceConnectDefaults = &types.ClusterServiceConnectDefaults{Namespace: c.spec.ServiceConnectNamespace}
	}
	c.client.PlanCluster(ctx, c.spec.Name, &future)
}

func predictTags(live []types.Tag, set map[string]string, remove []string) []types.Tag {
	merged, _ := diff.Labels("tags", settableTags(live), set, remove)
	return tagList(merged)
}

func (t *taskDefinitionCall) predictTags(ctx context.Context, live *revision, tags map[string]string) {
	future := *live
	future.Tags = tagList(tags)
	t.client.PlanRevision(ctx, &future)
}

// predictRegistration also makes the planned revision the call's own, for Deploy's later children.
func (t *taskDefinitionCall) predictRegistration(ctx context.Context, tags map[string]string) {
	number := t.predictNumber(ctx)
	definition := asStored(t.spec.definition(), nil)
	definition.Cpu, definition.Memory = vCPU.asStored(definition.Cpu), gigabyte.asStored(definition.Memory)
	definition.Status, definition.Revision = types.TaskDefinitionStatusActive, *narrow(&number)
	definition.TaskDefinitionArn = new(ecsapi.RevisionName(t.spec.Family, number))

	t.revision = &revision{TaskDefinition: &definition, Tags: tagList(tags), OnlyPlanned: true}
	t.registered = t.revision
	t.client.PlanRevision(ctx, t.revision)
	t.client.NoteRegistration(ctx, t.revision)
}

// predictNumber returns the number that a registration would get. A deregistered revision can have a higher
// number than the newest ACTIVE revision, but finding it takes requests, and rights that the user may lack.
func (t *taskDefinitionCall) predictNumber(ctx context.Context) int {
	if t.spec.Revision != 0 {
		return t.spec.Revision
	}
	number := max(t.client.NextRevision(ctx, t.spec.Family, t.newest), t.inService+1)
	if t.numberIsShown || planned.WillBeRead(ctx) {
		if highest, err := t.client.HighestRevision(ctx, t.spec.Family); err == nil {
			number = max(number, highest+1)
		}
	}
	return number
}

// asStored spells a size as ECS does, in CPU units or MiB.
func (u sizeUnit) asStored(size *string) *string {
	if value, ok := u.parse(ptr.Value(size)); ok {
		return new(strconv.Itoa(value))
	}
	return size
}

func (p *pruneCall) predict(ctx context.Context, deregistered, deleted []int) {
	for _, number := range deregistered {
		p.client.PlanRevisionStatus(ctx, p.spec.Family, number, types.TaskDefinitionStatusInactive)
	}
	for _, number := range deleted {
		p.client.PlanRevisionStatus(ctx, p.spec.Family, number, types.TaskDefinitionStatusDeleteInProgress)
	}
}
