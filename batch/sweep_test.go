package batch_test

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/openshift/openshifttest"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// world is a site whose clients are behind the sweep's proxy.
type world struct {
	*site
	t       *testing.T
	servers servers
}

func newWorld(t *testing.T, s servers, proxy *contract.Proxy) world {
	direct := s.connect(nil)
	defer direct.Close()
	must(swarm.EnsureCluster(t.Context(), direct.swarm, swarm.ClusterSpec{}, nil))
	return world{s.connect(proxy.Dialer), t, s}
}

// State reads the servers without the library.
func (w world) State() string {
	read := func(server http.Handler, request *http.Request) (body any) {
		response := httptest.NewRecorder()
		server.ServeHTTP(response, request)
		require.NoError(w.t, json.Unmarshal(response.Body.Bytes(), &body))
		return body
	}
	get := func(path string) *http.Request { return httptest.NewRequest(http.MethodGet, path, nil) }
	list := func(operation string) any {
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("{}"))
		request.Header.Set("X-Amz-Target", "AmazonEC2ContainerServiceV20141113."+operation)
		return read(w.servers.ecs, request)
	}
	var specs []any
	for _, path := range []string{"/configs", "/services"} {
		for _, object := range read(w.servers.swarm, get("/v1.55"+path)).([]any) {
			specs = append(specs, object.(map[string]any)["Spec"])
		}
	}
	node := read(w.servers.openshift, get("/api/v1/nodes/new")).(map[string]any)["metadata"]
	return contract.Snapshot(w.t, []any{list("ListTaskDefinitions"), list("ListServices"), specs, node}, "ConfigID", "uid", "resourceVersion", "creationTimestamp")
}

func (c *site) bringUp(password string) []batch.Call {
	service := swarm.ServiceSpec{Name: "web", Image: "app:1", Env: map[string]string{"PASSWORD": password}, Configs: []swarm.File{{Name: "conf"}}}
	return []batch.Call{
		batch.New("deploy", ecs.Deploy, c.ecs, ecs.DeploySpec{TaskDefinition: definition("web", "app:1", password), Service: ecs.ServiceSpec{Name: "web"}}),
		batch.New("config", swarm.EnsureConfig, c.swarm, swarm.ConfigSpec{Name: "conf", Data: []byte("a")}),
		batch.New("service", swarm.EnsureService, c.swarm, service).After("config"),
		batch.New("node", openshift.EnsureNode, c.openshift, openshift.NodeSpec{Name: "new", Labels: map[string]string{"team": "a"}}),
	}
}

func (c *site) tearDown() []batch.Call {
	return []batch.Call{
		batch.New("deploy", ecs.RemoveService, c.ecs, ecs.ServiceRemoval{Name: "web", Force: true}),
		batch.New("config", swarm.RemoveConfig, c.swarm, swarm.ConfigRemoval{Name: "conf"}).After("service"),
		batch.New("service", swarm.RemoveService, c.swarm, swarm.ServiceRemoval{Name: "web", Force: true}),
		batch.New("node", openshift.RemoveNode, c.openshift, openshift.NodeRemoval{Name: "new"}),
	}
}

// asOne runs a batch as if it were a single call, for the suites that hold every call to the contract.
func asOne(ctx context.Context, calls []batch.Call, opts *ensure.Options, keepGoing bool) (ensure.Report, error) {
	opts = cmp.Or(opts, new(ensure.Options))
	report := ensure.Report{Action: ensure.Unchanged, DryRun: opts.DryRun}
	// In turn, so that each request has the same number in every case of the sweep.
	summary, err := batch.Run(ctx, calls, &batch.Options{DryRun: opts.DryRun, Logger: opts.Logger, OnEvent: opts.OnEvent, Parallelism: 1, KeepGoing: keepGoing})
	for _, outcome := range summary.Outcomes {
		if outcome.Report.Changed() {
			report.Action = outcome.Report.Action
		}
		if outcome.Err != nil || report.Resource == "" && err == nil {
			report.Resource = outcome.Name
		}
		report.Changes, report.Warnings = append(report.Changes, outcome.Report.Changes...), append(report.Warnings, outcome.Report.Warnings...)
	}
	if shown := summary.Diff() + summary.Markdown() + string(must(json.Marshal(summary))); strings.Contains(shown, "hunter") {
		report.Warnings = append(report.Warnings, shown) // where the suites look for secrets
	}
	return report, err
}

func TestContract(t *testing.T) {
	s := startServers()
	defer s.close()
	site := s.connect(nil)
	defer site.Close()
	must(swarm.EnsureCluster(t.Context(), site.swarm, swarm.ClusterSpec{}, nil))
	contract.Resource[string, ensure.Report]{
		Spec: func() string { return "hunter2" }, Drifted: func() string { return "hunter3" }, Secrets: []string{"hunter"},
		Ensure: func(ctx context.Context, password string, opts *ensure.Options) (ensure.Report, error) {
			return asOne(ctx, site.bringUp(password), opts, false)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (ensure.Report, error) {
			return asOne(ctx, site.tearDown(), opts, false)
		},
		Writes: s.writes, Several: true,
	}.Run(t)
}

func (s servers) writes() int {
	return len(slices.DeleteFunc(s.ecs.Calls(), func(c ecstest.Call) bool { return !c.Write })) +
		len(slices.DeleteFunc(s.swarm.Calls(), func(c swarmtest.Call) bool { return !c.Write })) +
		len(slices.DeleteFunc(s.openshift.Calls(), func(c openshifttest.Call) bool { return !c.Write }))
}

func TestFaults(t *testing.T) {
	t.Parallel()
	scenario := func(calls []batch.Call, keepGoing bool) contract.Scenario {
		return contract.Scenario{Call: func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
			return asOne(ctx, calls, opts, keepGoing)
		}}
	}
	contract.Sweep[world]{
		Secrets: []string{"hunter"}, Outages: true,
		Stage: func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
			s := startServers()
			defer s.close()
			synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, s, proxy)) })
		},
		Scenarios: map[string]func(world) contract.Scenario{
			"bring a site up": func(w world) contract.Scenario { return scenario(w.bringUp("hunter2"), false) },
			"tear a site down, and keep going": func(w world) contract.Scenario {
				direct := w.servers.connect(nil)
				defer direct.Close()
				must(batch.Run(w.t.Context(), direct.bringUp("hunter2"), nil))
				return scenario(w.tearDown(), true)
			},
		},
	}.Run(t)
}
