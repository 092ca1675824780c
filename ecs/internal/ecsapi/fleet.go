package ecsapi

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"golang.org/x/time/rate"

	"github.com/ensure/ensure/ecs/internal/awsapi"
)

// fleet is what the calls under way on one SDK client share. It has no goroutine, and is dropped with its last call.
type fleet struct {
	calls  atomic.Int32
	limits awsapi.Limits

	epoch      time.Time     // polls fall on multiples of their interval since the epoch
	quickPolls *rate.Limiter // the polls that may come sooner than pollInterval

	services    batcher[awsecs.DescribeServicesOutput]
	tasks       batcher[awsecs.DescribeTasksOutput]
	deployments batcher[awsecs.DescribeServiceDeploymentsOutput]

	usage sharedUsage
}

var fleets struct {
	sync.Mutex
	byClient map[*awsecs.Client]*fleet
}

// Open returns the client and the context for one call. The SDK client may be nil until it has been validated.
// The caller must close the client when the call ends.
func Open(ctx context.Context, client *awsecs.Client) (context.Context, *Client) {
	fleets.Lock()
	defer fleets.Unlock()
	f := fleets.byClient[client]
	if f == nil {
		f = newFleet()
		if fleets.byClient == nil {
			fleets.byClient = map[*awsecs.Client]*fleet{}
		}
		fleets.byClient[client] = f
	}
	f.calls.Add(1)
	return f.limits.Context(ctx), &Client{Client: client, fleet: f}
}

// Close ends the call's share in the fleet.
func (c *Client) Close() {
	fleets.Lock()
	defer fleets.Unlock()
	if c.fleet.calls.Add(-1) == 0 {
		delete(fleets.byClient, c.Client)
	}
}

func newFleet() *fleet {
	f := &fleet{epoch: time.Now(), quickPolls: rate.NewLimiter(rate.Every(5*time.Second), 100)}
	f.limits.Rates, f.usage.turn = rates, make(chan struct{}, 1)
	f.services.init(10, serviceReads)
	f.tasks.init(100, taskReads)
	f.deployments.init(20, deploymentReads)
	return f
}

func (f *fleet) isAlone() bool { return f.calls.Load() == 1 }

// pollInterval is the time between two polls of a fleet. A wait still ends within 10 seconds of its rollout.
const pollInterval = 8 * time.Second

// SchedulePoll is a converge.Call.Schedule. It makes the calls of a fleet poll at the same moments, so that
// they can share requests.
func (c *Client) SchedulePoll(pause time.Duration) time.Duration {
	if c.fleet.isAlone() {
		return pause
	}
	interval := pollInterval
	if pause <= interval/2 && c.fleet.quickPolls.Allow() {
		for pause <= interval/2 {
			interval /= 2
		}
	}
	return interval - time.Since(c.fleet.epoch)%interval
}

// ECS's published rate limits, which hold for an account in a region.
var (
	definitionReads  = awsapi.Rate{Group: "task definition reads", Burst: 50, PerSecond: 20}
	definitionWrites = awsapi.Rate{Group: "task definition writes", Burst: 20, PerSecond: 1}
	definitionPurges = awsapi.Rate{Group: "task definition deletions", Burst: 5, PerSecond: 1}
	serviceReads     = awsapi.Rate{Group: "service reads", Burst: 100, PerSecond: 20}
	serviceWrites    = awsapi.Rate{Group: "service writes", Burst: 50, PerSecond: 5}
	revisionReads    = awsapi.Rate{Group: "service revision reads", Burst: 50, PerSecond: 20}
	deploymentReads  = awsapi.Rate{Group: "service deployment reads", Burst: 50, PerSecond: 20}
	clusterReads     = awsapi.Rate{Group: "cluster reads", Burst: 50, PerSecond: 20}
	clusterWrites    = awsapi.Rate{Group: "cluster writes", Burst: 20, PerSecond: 1}
	taskReads        = awsapi.Rate{Group: "task reads", Burst: 100, PerSecond: 20}
	taskWrites       = awsapi.Rate{Group: "task writes", Burst: 100, PerSecond: 40}
	tagWrites        = awsapi.Rate{Group: "tag writes", Burst: 20, PerSecond: 10}
)

var rates = map[reflect.Type]awsapi.Rate{
	reflect.TypeFor[awsecs.DescribeTaskDefinitionInput]():      definitionReads,
	reflect.TypeFor[awsecs.ListTaskDefinitionsInput]():         definitionReads,
	reflect.TypeFor[awsecs.RegisterTaskDefinitionInput]():      sentLate(definitionWrites), // it only adds a revision
	reflect.TypeFor[awsecs.DeregisterTaskDefinitionInput]():    definitionWrites,
	reflect.TypeFor[awsecs.DeleteTaskDefinitionsInput]():       definitionPurges,
	reflect.TypeFor[awsecs.DescribeServicesInput]():            serviceReads,
	reflect.TypeFor[awsecs.ListServicesInput]():                serviceReads,
	reflect.TypeFor[awsecs.CreateServiceInput]():               serviceWrites,
	reflect.TypeFor[awsecs.UpdateServiceInput]():               serviceWrites,
	reflect.TypeFor[awsecs.DeleteServiceInput]():               serviceWrites,
	reflect.TypeFor[awsecs.StopServiceDeploymentInput]():       serviceWrites,
	reflect.TypeFor[awsecs.ContinueServiceDeploymentInput]():   serviceWrites,
	reflect.TypeFor[awsecs.DescribeServiceRevisionsInput]():    revisionReads,
	reflect.TypeFor[awsecs.DescribeServiceDeploymentsInput]():  deploymentReads,
	reflect.TypeFor[awsecs.ListServiceDeploymentsInput]():      deploymentReads,
	reflect.TypeFor[awsecs.DescribeClustersInput]():            clusterReads,
	reflect.TypeFor[awsecs.ListClustersInput]():                clusterReads,
	reflect.TypeFor[awsecs.CreateClusterInput]():               clusterWrites,
	reflect.TypeFor[awsecs.UpdateClusterInput]():               clusterWrites,
	reflect.TypeFor[awsecs.PutClusterCapacityProvidersInput](): clusterWrites,
	reflect.TypeFor[awsecs.DeleteClusterInput]():               clusterWrites,
	reflect.TypeFor[awsecs.DescribeTasksInput]():               taskReads,
	reflect.TypeFor[awsecs.ListTasksInput]():                   taskReads,
	reflect.TypeFor[awsecs.RunTaskInput]():                     taskWrites,
	reflect.TypeFor[awsecs.StopTaskInput]():                    taskWrites,
	reflect.TypeFor[awsecs.TagResourceInput]():                 tagWrites,
	reflect.TypeFor[awsecs.UntagResourceInput]():               tagWrites,
}

func sentLate(r awsapi.Rate) awsapi.Rate {
	r.SendsLate = true
	return r
}
