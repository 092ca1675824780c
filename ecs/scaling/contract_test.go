package scaling_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/scaling"
	"github.com/ensure/ensure/internal/testbed/contract"
)

// writeCounter is an HTTP client that counts writes.
type writeCounter struct {
	next   aws.HTTPClient
	writes int
}

func (c *writeCounter) Do(request *http.Request) (*http.Response, error) {
	if contract.IsWrite(request) {
		c.writes++
	}
	return c.next.Do(request)
}

// runContract needs the service web. The last two arguments add settings that only this server supports.
func runContract(t *testing.T, config aws.Config, inSpec, inDrifted string) {
	counter := &writeCounter{next: config.HTTPClient}
	config.HTTPClient = counter
	client := applicationautoscaling.NewFromConfig(config)
	const (
		queue = `{name: queue, targetTracking: {targetValue: 0.5, scaleInCooldown: 0, customizedMetricSpecification:
			{metricName: Backlog, namespace: App, statistic: Average, dimensions: [{name: a, value: x}, {name: b, value: y}]}}}`
		sale = `{name: sale, schedule: 'cron(0 6 * * ? *)', timezone: Europe/Paris, min: 0, max: 20,
			startTime: '2030-11-01T00:00:00+01:00', endTime: '2030-12-01T00:00:00Z'}`
	)
	contract.Resource[scaling.Spec, scaling.Result]{
		Spec: func() scaling.Spec {
			return web(t, "min: 2, max: 10, suspended: {dynamicScalingInSuspended: false}, policies: ["+cpu+", "+burst+"], actions: ["+morning+"], "+inSpec)
		},
		Drifted: func() scaling.Spec {
			return web(t, "min: 0, max: 4, suspended: {dynamicScalingInSuspended: true}, policies: ["+queue+", "+with(burst, "cooldown: 60")+"], "+
				"actions: ["+sale+", {name: morning, schedule: rate(1 day), timezone: Asia/Tokyo, max: 3}], "+inDrifted)
		},
		Ensure: func(ctx context.Context, spec scaling.Spec, opts *ensure.Options) (scaling.Result, error) {
			return scaling.Ensure(ctx, client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (scaling.Result, error) {
			return scaling.Remove(ctx, client, removeWeb, opts)
		},
		Export: func(ctx context.Context) (scaling.Spec, error) { return scaling.Export(ctx, client, "", "web") },
		Writes: func() int { return counter.writes },
	}.Run(t)
}

func TestOnTheFake(t *testing.T) {
	server := ecstest.NewServer()
	defer server.Close()
	server.Strict()
	(&fixture{T: t, ecs: server.Client()}).createService()
	runContract(t, server.Config(), "tags: {team: a}", "tags: {by: them}, removeTags: [team]")
}
