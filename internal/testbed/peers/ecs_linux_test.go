package peers

import (
	"strconv"
	"testing"
	"time"

	_ "github.com/aws/aws-sdk-go-v2/config" // keeps what testdata needs in go.mod

	_ "github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/testbed/environment"
)

// BenchmarkUnchangedTaskDefinition times whole processes that find the newest of 100 revisions as they want it.
func BenchmarkUnchangedTaskDefinition(b *testing.B) {
	server := ecstest.NewServer()
	defer server.Close()
	environment.OnlyAWS(b, server.URL)
	program := build(b, "./testdata/ensuredefinition")
	for revision := range 100 {
		prints(b, "", program, "image-"+strconv.Itoa(revision+1))
	}

	counted := func(metric string, task func()) func() {
		return func() {
			server.ResetCalls()
			task()
			b.ReportMetric(float64(len(server.Calls())), metric)
		}
	}
	times := medians(11,
		counted("requests", func() { prints(b, "unchanged", program, "image-100") }),
		counted("ansible-requests", func() { playbook(b, "testdata/ecs.yaml", "endpoint="+server.URL) }))
	report(b, times[0], map[string]time.Duration{"ansible": times[1]})
}
