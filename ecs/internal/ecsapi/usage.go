package ecsapi

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// user is a service, or with no service the standalone tasks of a cluster.
type user struct{ cluster, service string }

// usage holds the revisions that each user has, by family.
type usage map[string]map[user][]int

func (u usage) add(by user, arn *string) {
	if ref, ok := ParseRevisionRef(ptr.Value(arn)); ok {
		if u[ref.Family] == nil {
			u[ref.Family] = map[user][]int{}
		}
		if !slices.Contains(u[ref.Family][by], ref.Revision) {
			u[ref.Family][by] = append(u[ref.Family][by], ref.Revision)
		}
	}
}

func (u usage) addService(cluster string, service types.Service) {
	by := user{cluster, ptr.Value(service.ServiceName)}
	u.add(by, service.TaskDefinition)
	for _, deployment := range service.Deployments {
		u.add(by, deployment.TaskDefinition)
	}
	for _, set := range service.TaskSets {
		u.add(by, set.TaskDefinition)
	}
}

// sharedUsage is the one scan of the region that the prunes of a fleet share.
type sharedUsage struct {
	prunes atomic.Int32

	turn         chan struct{} // guards the scan and its times; a lock that a caller can stop waiting for
	scanned      usage         // nobody may modify it
	began, ended time.Time

	mu      sync.Mutex
	written usage // what the fleet's own writes have put to use, which the scan may have missed
}

// BeginPrune counts the call among the fleet's prunes, until end is called.
func (c *Client) BeginPrune() (end func()) {
	c.pruningSince = time.Now()
	c.fleet.usage.prunes.Add(1)
	return func() { c.fleet.usage.prunes.Add(-1) }
}

// NoteUse tells the fleet's prunes that a write is about to put a revision to use. The service is empty for a task.
func (c *Client) NoteUse(cluster, service string, definition *string) {
	shared := &c.fleet.usage
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.written == nil {
		shared.written = usage{}
	}
	shared.written.add(user{ClusterName(cluster), service}, definition)
}

// RevisionsInUse returns the numbers of a family that anything in the region uses, or would use after the earlier
// calls of a dry run. Any read that fails is an error, since it could hide a use.
//
// A prune that is alone scans every cluster. Several prunes share one scan, and after it each reads again only
// the services and clusters that use its family.
func (c *Client) RevisionsInUse(ctx context.Context, family string) (map[int]bool, error) {
	var live usage
	var err error
	if c.fleet.usage.prunes.Load() > 1 {
		live, err = c.sharedScan(ctx, family)
	} else {
		live, err = c.scanRegion(ctx, family)
	}
	if err != nil {
		return nil, err
	}

	users, future := maps.Clone(live[family]), usage{}
	for name, service := range c.PlannedServices(ctx) {
		cluster, short, _ := strings.Cut(name, "/")
		delete(users, user{cluster, short})
		future.addService(cluster, ptr.Value(service))
	}
	used := map[int]bool{}
	for _, numbers := range slices.AppendSeq(slices.Collect(maps.Values(users)), maps.Values(future[family])) {
		for _, number := range numbers {
			used[number] = true
		}
	}
	return used, nil
}

func (c *Client) sharedScan(ctx context.Context, family string) (usage, error) {
	scanned, err := c.latestScan(ctx)
	if err != nil {
		return nil, err
	}
	shared := &c.fleet.usage
	shared.mu.Lock()
	users := slices.AppendSeq(slices.Collect(maps.Keys(scanned[family])), maps.Keys(shared.written[family]))
	shared.mu.Unlock()

	services := map[string][]string{} // by cluster
	for _, u := range users {
		names := services[u.cluster]
		if u.service != "" && !slices.Contains(names, u.service) {
			names = append(names, u.service)
		}
		services[u.cluster] = names
	}
	current := usage{}
	for cluster, names := range services {
		listed := func(yield func([]string, error) bool) { yield(names, nil) }
		if err := c.scanCluster(ctx, current, cluster, family, c.describeServices(ctx, cluster, listed)); err != nil {
			return nil, err
		}
	}
	return current, nil
}

// latestScan returns a scan of all families, which it makes if the fleet has none that is recent.
// A scan from before the prune began never counts, since it could miss what the caller has just deployed.
func (c *Client) latestScan(ctx context.Context) (usage, error) {
	shared := &c.fleet.usage
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	}
	// A larger region is scanned less often, so that scans take the same share of the rate limits at any size.
	lifetime := max(30*time.Second, time.Duration(len(shared.scanned))*time.Second/10)
	if began := time.Now(); shared.began.Before(c.pruningSince) || began.Sub(shared.ended) > lifetime {
		scanned, err := c.scanRegion(ctx, "")
		if err != nil {
			return nil, err
		}
		shared.scanned, shared.began, shared.ended = scanned, began, time.Now()
	}
	return shared.scanned, nil
}

// scanRegion covers at least the family, or all families if the family is empty.
func (c *Client) scanRegion(ctx context.Context, family string) (usage, error) {
	found := usage{}
	for clusters, err := range c.ClusterARNs(ctx) {
		if err != nil {
			return nil, err
		}
		for _, cluster := range clusters {
			if err := c.scanCluster(ctx, found, ShortName(cluster), family, c.Services(ctx, cluster)); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (c *Client) scanCluster(ctx context.Context, found usage, cluster, family string, services iter.Seq2[types.Service, error]) error {
	failure := func(err error) error {
		if ClusterIsMissing(err) {
			return nil
		}
		return fmt.Errorf("finding what cluster %s uses: %w", cluster, err)
	}
	for service, err := range services {
		if err != nil {
			return failure(err)
		}
		if ptr.Value(service.Status) != Inactive {
			found.addService(cluster, service)
		}
	}
	// A task that has been told to stop may run on for a long time.
	for _, desired := range []types.DesiredStatus{types.DesiredStatusRunning, types.DesiredStatusStopped} {
		for task, err := range c.Tasks(ctx, awsecs.ListTasksInput{Cluster: &cluster, Family: ptr.IfSet(family), DesiredStatus: desired}) {
			if err != nil {
				return failure(err)
			}
			if !HasStopped(&task) {
				found.add(user{cluster, ServiceOf(task)}, task.TaskDefinitionArn)
			}
		}
	}
	return nil
}
