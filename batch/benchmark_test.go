package batch_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/planned"
)

// BenchmarkRunner measures what Run adds to calls that only look at the plan and add to it.
func BenchmarkRunner(b *testing.B) {
	nothing := func(ctx context.Context, _ struct{}, name string, opts *ensure.Options) (ensure.Report, error) {
		if _, taken := planned.Get[string](ctx, "server", name); !taken && opts.DryRun {
			planned.Put(ctx, "server", name, &name)
		}
		return ensure.Report{ResourceKind: "thing", ResourceName: name, Action: ensure.Created, DryRun: opts.DryRun}, nil
	}
	for _, count := range []int{1000, 10000} {
		for _, shape := range []string{"independent", "chain"} {
			calls := make([]batch.Call, count)
			for i := range calls {
				if calls[i] = batch.New(strconv.Itoa(i), nothing, struct{}{}, strconv.Itoa(i)); shape == "chain" && i > 0 {
					calls[i] = calls[i].After(strconv.Itoa(i - 1))
				}
			}
			for _, opts := range []*batch.Options{{}, {DryRun: true, ReviewKey: reviewKey}} {
				b.Run(fmt.Sprintf("calls=%d/%s/plan=%t", count, shape, opts.DryRun), func(b *testing.B) {
					for b.Loop() {
						must(batch.Run(b.Context(), calls, opts))
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/call")
				})
			}
		}
	}
}

// BenchmarkDeployments plans 100 unchanged deployments at 30 ms of latency: in a batch, and in turn without one.
func BenchmarkDeployments(b *testing.B) {
	server := ecstest.NewServer()
	defer server.Close()
	distant := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(30 * time.Millisecond)
		server.ServeHTTP(w, r)
	}))
	defer distant.Close()
	client := server.Client(func(o *awsecs.Options) { o.BaseEndpoint, o.HTTPClient = &distant.URL, distant.Client() })

	var specs []ecs.DeploySpec
	var calls []batch.Call
	for i := range 100 {
		name := "app" + strconv.Itoa(i)
		spec := ecs.DeploySpec{TaskDefinition: definition(name, "app:1", "hunter2"), Service: ecs.ServiceSpec{Name: name}}
		must(ecs.Deploy(b.Context(), server.Client(), spec, nil))
		specs, calls = append(specs, spec), append(calls, batch.New(name, ecs.Deploy, client, spec))
	}

	var inTurn, together time.Duration
	for b.Loop() {
		start := time.Now()
		for _, spec := range specs {
			must(ecs.Deploy(b.Context(), client, spec, &ensure.Options{DryRun: true}))
		}
		inTurn, start = inTurn+time.Since(start), time.Now()
		if must(batch.Run(b.Context(), calls, &batch.Options{DryRun: true})).Changed() {
			b.Fatal("the deployments must be unchanged")
		}
		together += time.Since(start)
	}
	b.ReportMetric(float64(inTurn.Milliseconds())/float64(b.N), "ms-in-turn")
	b.ReportMetric(float64(together.Milliseconds())/float64(b.N), "ms-in-a-batch")
	b.ReportMetric(float64(inTurn)/float64(together), "x-sooner")
}
