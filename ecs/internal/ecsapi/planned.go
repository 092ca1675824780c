package ecsapi

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/ptr"
)

// This file stores what a dry run would write, and lays that over the reads of later calls.
// Nobody may modify a value that has been stored.

// server identifies the ECS that the client talks to. Outside a run of several calls it is not needed, and is empty.
func (c *Client) server(ctx context.Context) string {
	if c.serverKey != "" || !planned.Active(ctx) {
		return c.serverKey
	}
	options := c.Options()
	key := strings.TrimRight(ptr.Value(options.BaseEndpoint), "/") + " " + options.Region
	if options.Credentials != nil {
		credentials, err := options.Credentials.Retrieve(ctx)
		if err != nil {
			return key // the call's next request fails too, and reports the error
		}
		key += " " + cmp.Or(credentials.AccountID, credentials.AccessKeyID)
	}
	c.serverKey = key
	return key
}

// PlanCluster records what a cluster would be. Nil means that it would be removed. A new cluster has no ARN.
func (c *Client) PlanCluster(ctx context.Context, name string, cluster *types.Cluster) {
	planned.Put(ctx, c.server(ctx), ClusterName(name), cluster)
}

func (c *Client) plannedCluster(ctx context.Context, name string) (*types.Cluster, bool) {
	return planned.Get[types.Cluster](ctx, c.server(ctx), ClusterName(name))
}

// clusterIsOnlyPlanned reports whether a dry run would create the cluster, so that ECS knows nothing of it.
func (c *Client) clusterIsOnlyPlanned(ctx context.Context, name string) bool {
	cluster, _ := c.plannedCluster(ctx, name)
	return cluster != nil && cluster.ClusterArn == nil
}

// CountServices returns how many ACTIVE services a cluster would have after the planned creations and removals.
func (c *Client) CountServices(ctx context.Context, cluster *types.Cluster) int32 {
	name := ptr.Value(cluster.ClusterName)
	count, isNew := cluster.ActiveServicesCount, c.clusterIsOnlyPlanned(ctx, name)
	for _, future := range planned.All[PlannedService](ctx, c.server(ctx)) {
		if !strings.HasPrefix(future.Name, name+"/") {
			continue
		}
		if future.Value.Service != nil {
			count++
		}
		if future.Value.isLive && !isNew {
			count--
		}
	}
	return max(count, 0)
}

// PlannedService is a service as a dry run would leave it.
type PlannedService struct {
	// Service is nil if the service would be removed. A new service has no ARN, and a new deployment has no ID.
	Service *types.Service
	// RollsOut means that tasks would start or stop. Service shows the state after that has succeeded.
	RollsOut bool

	// Monitoring and GatewayConnectors belong to the service revision. Nil means that they would not change.
	Monitoring        *types.MonitoringConfiguration
	GatewayConnectors []types.GatewayConnector

	// Ran holds the ARN of each revision that the planned rollouts would have run, oldest first.
	Ran []string
	// IsNew means that the service would be created, so that none of ECS's records is about it.
	IsNew bool

	isLive bool // ECS has the service now, and counts it in its cluster
}

// PlanService records what a service would be. existed says whether the caller has read it as ACTIVE.
func (c *Client) PlanService(ctx context.Context, cluster, name string, existed bool, future PlannedService) {
	future.isLive, future.IsNew = existed, !existed
	if service := ptr.Value(future.Service); future.RollsOut && service.DesiredCount > 0 {
		future.Ran = []string{ptr.Value(service.TaskDefinition)}
	}
	if earlier := c.PlannedService(ctx, cluster, name); earlier != nil {
		if future.isLive = earlier.isLive; future.Service != nil {
			future.RollsOut, future.Monitoring = future.RollsOut || earlier.RollsOut, cmp.Or(future.Monitoring, earlier.Monitoring)
			future.Ran, future.IsNew = slices.Concat(earlier.Ran, future.Ran), future.IsNew || earlier.IsNew
			if future.GatewayConnectors == nil {
				future.GatewayConnectors = earlier.GatewayConnectors
			}
		}
	}
	planned.Put(ctx, c.server(ctx), ServiceName(cluster, name), &future)
}

// PlanServiceRemoval records that an ACTIVE service would be deleted.
func (c *Client) PlanServiceRemoval(ctx context.Context, cluster, name string) {
	c.PlanService(ctx, cluster, name, true, PlannedService{})
}

// PlannedService returns nil unless a dry run would write the service.
func (c *Client) PlannedService(ctx context.Context, cluster, name string) *PlannedService {
	future, _ := planned.Get[PlannedService](ctx, c.server(ctx), ServiceName(cluster, name))
	return future
}

// PlannedServices returns each service that a dry run would write, by its ServiceName. A removed service is nil.
func (c *Client) PlannedServices(ctx context.Context) map[string]*types.Service {
	services := map[string]*types.Service{}
	for _, future := range planned.All[PlannedService](ctx, c.server(ctx)) {
		services[future.Name] = future.Value.Service
	}
	return services
}

// PlanRevision records a revision that a dry run would register or retag.
func (c *Client) PlanRevision(ctx context.Context, revision *Revision) {
	planned.Put(ctx, c.server(ctx), revision.name(), revision)
	c.PlanRevisionStatus(ctx, ptr.Value(revision.Family), revision.Number(), revision.Status)
}

// PlanRevisionStatus records that a dry run would deregister or delete a revision.
func (c *Client) PlanRevisionStatus(ctx context.Context, family string, number int, status types.TaskDefinitionStatus) {
	planned.Put(ctx, c.server(ctx), RevisionName(family, number), &status)
}

// AsPlanned returns a revision that was read earlier, with what has been planned since.
func (c *Client) AsPlanned(ctx context.Context, revision *Revision) *Revision {
	return c.revisionAsPlanned(ctx, revision.name(), revision)
}

// revisionAsPlanned returns the revision "family:number" with the planned changes. live may be nil.
func (c *Client) revisionAsPlanned(ctx context.Context, name string, live *Revision) *Revision {
	future, _ := planned.Get[Revision](ctx, c.server(ctx), name)
	status, _ := planned.Get[types.TaskDefinitionStatus](ctx, c.server(ctx), name)
	if future = cmp.Or(future, live); future == nil || status == nil {
		return future
	}
	revision, definition := *future, *future.TaskDefinition
	revision.TaskDefinition, definition.Status = &definition, *status
	return &revision
}

// numbersAsPlanned applies the planned changes to a list of one status. Both lists are newest first.
func (c *Client) numbersAsPlanned(ctx context.Context, family string, status types.TaskDefinitionStatus, live iter.Seq2[int, error]) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		var added []int
		replaced := map[int]bool{}
		for _, future := range planned.All[types.TaskDefinitionStatus](ctx, c.server(ctx)) {
			if ref, _ := ParseRevisionRef(future.Name); ref.Family == family {
				if replaced[ref.Revision] = true; *future.Value == status {
					added = append(added, ref.Revision)
				}
			}
		}
		slices.SortFunc(added, func(a, b int) int { return b - a })
		yieldAddedAbove := func(number int) bool {
			for ; len(added) > 0 && added[0] > number; added = added[1:] {
				if !yield(added[0], nil) {
					return false
				}
			}
			return true
		}
		for number, err := range live {
			if err != nil {
				yield(0, err)
				return
			}
			if !yieldAddedAbove(number) || !replaced[number] && !yield(number, nil) {
				return
			}
		}
		yieldAddedAbove(0)
	}
}

// registration is a revision that this run has registered, or would register. Unlike the
// other records in this file, a real run stores it too.
type registration struct{ *Revision }

// NoteRegistration tells the later calls of this run, dry or real, that it has registered the revision.
func (c *Client) NoteRegistration(ctx context.Context, revision *Revision) {
	planned.Put(ctx, c.server(ctx), revision.name(), &registration{revision})
}

// RegisteredInThisRun reports whether an earlier call of this run has registered the revision, or would.
func (c *Client) RegisteredInThisRun(ctx context.Context, revision *Revision) bool {
	_, ok := planned.Get[registration](ctx, c.server(ctx), revision.name())
	return ok
}

// registrations returns the revisions that this run has added to a family, oldest first.
func (c *Client) registrations(ctx context.Context, family string) (revisions []*Revision) {
	for _, added := range planned.All[registration](ctx, c.server(ctx)) {
		if ptr.Value(added.Value.Family) == family {
			revisions = append(revisions, added.Value.Revision)
		}
	}
	slices.SortFunc(revisions, func(a, b *Revision) int { return a.Number() - b.Number() })
	return revisions
}

// NextRevision guesses the number of a family's next revision without a request. newest may be nil.
func (c *Client) NextRevision(ctx context.Context, family string, newest *Revision) int {
	highest := newest.Number()
	for _, recent := range c.registrations(ctx, family) {
		highest = max(highest, recent.Number())
	}
	return highest + 1
}
