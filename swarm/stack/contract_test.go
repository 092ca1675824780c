package stack_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/testbed/contract"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/swarm/swarmtest"
)

// The suite has subtests, which a fake clock does not allow.
func TestContract(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, m *manager) {
		source, drifted := shop().write(t), shop().with("hunter2", "hunter3").with("hostname: front", "user: '1000'").write(t)
		contract.Resource[stack.Spec, stack.Result]{
			Spec:    func() stack.Spec { return must(stack.Load(t.Context(), source)) },
			Drifted: func() stack.Spec { return must(stack.Load(t.Context(), drifted)) },
			Ensure: func(ctx context.Context, spec stack.Spec, opts *ensure.Options) (stack.Result, error) {
				return stack.Ensure(ctx, m.client, spec, opts)
			},
			Remove: func(ctx context.Context, opts *ensure.Options) (stack.Result, error) {
				return stack.Remove(ctx, m.client, stack.Removal{Name: "shop", Force: true}, opts)
			},
			Writes: m.writes, Secrets: []string{"hunter2", "hunter3"},
		}.Run(t)
	}
	t.Run("fake", func(t *testing.T) {
		server := swarmtest.NewServer()
		t.Cleanup(server.Close)
		run(t, fakeManager(t, server))
	})
	if onRealSwarm != nil {
		t.Run("real", func(t *testing.T) { run(t, onRealSwarm(t, 1)) })
	}
}

// world is a manager with a second client, which is behind the proxy.
type world struct {
	*manager
	proxied *swarm.Client
}

func (w world) Close() { require.NoError(w.t, w.proxied.Close()) }

func (w world) State() string {
	var state []any
	for _, service := range must(swarm.ListServices(w.t.Context(), w.client)) {
		state = append(state, must(swarm.ExportService(w.t.Context(), w.client, service.Name)))
	}
	return w.names() + "\n" + string(must(json.MarshalIndent(state, "", " ")))
}

// away answers as a daemon does whose manager is starting or stopping. Its list of networks looks like a success.
func (m *manager) away(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/_ping"):
		m.daemon.ServeHTTP(w, r)
	case strings.HasSuffix(path, "/info"):
		_, _ = io.WriteString(w, `{"ID": "a", "Swarm": {"LocalNodeState": "pending"}}`)
	case strings.HasSuffix(path, "/networks"):
		_, _ = io.WriteString(w, `[{"Name": "host", "Id": "a", "Scope": "local"}]`)
	default:
		http.Error(w, "This node is not a swarm manager. Manager is being prepared or has trouble connecting to the cluster.", http.StatusServiceUnavailable)
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	// One object of each kind is written at a time, so that the requests have one order.
	first := files{"a": "one", "stack.yml": `
services: {web: {image: app, configs: [page], environment: {PASSWORD: hunter2}}, old: {image: app, depends_on: [web]}}
configs: {page: {file: a}}`}.load(t)
	second := files{"a": "two", "stack.yml": `
services: {web: {image: app, configs: [page]}}
configs: {page: {file: a}}`}.load(t)
	second.Prune = true
	single := files{"a": "hunter2", "stack.yml": `{services: {web: {image: app, secrets: [key]}}, secrets: {key: {file: a}}}`}.load(t)

	after := func(before stack.Spec, call func(world) contract.Scenario) func(world) contract.Scenario {
		return func(w world) contract.Scenario {
			must(stack.Ensure(w.t.Context(), w.client, before, nil))
			return call(w)
		}
	}
	contract.Sweep[world]{
		Scenarios: map[string]func(world) contract.Scenario{
			"create a stack":   func(w world) contract.Scenario { return contract.Call(stack.Ensure, w.proxied, single) },
			"keep a stack":     after(first, func(w world) contract.Scenario { return contract.Call(stack.Ensure, w.proxied, first) }),
			"update and prune": after(first, func(w world) contract.Scenario { return contract.Call(stack.Ensure, w.proxied, second) }),
			"remove a stack": after(files{"stack.yml": "services: {web: {image: app}}"}.load(t), func(w world) contract.Scenario {
				return contract.Call(stack.Remove, w.proxied, stack.Removal{Name: "shop", Force: true})
			}),
		},
		Secrets: []string{"hunter2", base64.StdEncoding.EncodeToString([]byte("hunter2"))},
		Stage: func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
			onFake(t, func(t *testing.T, m *manager) {
				server := contract.Restartable{Handler: m.daemon, Stopping: http.HandlerFunc(m.away), Starting: http.HandlerFunc(m.away)}
				test(t, world{m, must(swarm.NewClient(swarm.ClientConfig{Docker: dialer(proxy.Dialer(server))}))})
			})
		},
		Outages: true,
		Twin:    func(w world, _ any) any { return w.client },
		Rivals: func(w world) map[string]contract.Rival {
			return map[string]contract.Rival{"removes a service": {Fair: []error{ensure.ErrNotFound, ensure.ErrRolloutFailed}, Write: func() {
				w.daemon.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/services/shop_old", nil))
			}}}
		},
	}.Run(t)
}
