package scaling_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling"
	"github.com/ensure/ensure/internal/testbed/contract"
)

// world is an AWS with a second client, which is behind the proxy.
type world struct {
	*fixture
	proxied   *applicationautoscaling.Client
	transport *http.Transport
}

func newWorld(f *fixture, proxy *contract.Proxy, server http.Handler) world {
	dial := proxy.Dialer(server)
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }}
	return world{f, applicationautoscaling.New(f.client.Options(), func(o *applicationautoscaling.Options) {
		o.HTTPClient = &http.Client{Transport: transport}
	}), transport}
}

func (w world) Close() { w.transport.CloseIdleConnections() }

func (w world) State() string {
	spec, err := scaling.Export(w.Context(), w.client, "", "web")
	if !errors.Is(err, ensure.ErrNotFound) {
		require.NoError(w, err)
	}
	return contract.Snapshot(w.T, spec)
}

// rivals write with the bare SDK, as other tools do.
func (w world) rivals() map[string]contract.Rival {
	return map[string]contract.Rival{
		"registration": {Write: func() { w.setBounds(3, 6) }},
		"deregistration": {Write: func() {
			_, err := w.client.DeregisterScalableTarget(w.Context(), &applicationautoscaling.DeregisterScalableTargetInput{
				ServiceNamespace: "ecs", ScalableDimension: types.ScalableDimensionECSServiceDesiredCount, ResourceId: new("service/default/web"),
			})
			if err != nil {
				require.ErrorAs(w, err, new(*types.ObjectNotFoundException))
			}
		}},
	}
}

// scenario applies the first settings, if any, and then makes the call under test with the second.
func scenario(before, settings string) func(world) contract.Scenario {
	return func(w world) contract.Scenario {
		if before != "" {
			w.apply(before)
		}
		return contract.Call(scaling.Ensure, w.proxied, web(w, settings))
	}
}

// scenarios holds those that need no tags, and so run on moto too. Each sends as few requests as it can.
func scenarios() map[string]func(world) contract.Scenario {
	return map[string]func(world) contract.Scenario{
		"replace a policy":  scenario(policies(burst), policies(cpu)),
		"replace an action": scenario("min: 1, max: 4, actions: [{name: old, schedule: rate(1 day), min: 1}]", "min: 1, max: 4, actions: ["+morning+"]"),
		"suspend":           scenario("min: 1, max: 4", "suspended: {dynamicScalingInSuspended: true}"),
		"remove": func(w world) contract.Scenario {
			w.apply(policies(burst))
			return contract.Call(scaling.Remove, w.proxied, removeWeb)
		},
	}
}

func TestFaults(t *testing.T) {
	sweep := contract.Sweep[world]{
		Scenarios: scenarios(), Rivals: world.rivals,
		Twin: func(w world, _ any) any { return w.client },
		Stage: func(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
			withService(t, func(t *testing.T, f *fixture) { test(t, newWorld(f, proxy, f.Server)) })
		},
	}
	sweep.Scenarios["register"] = scenario("", "min: 1, max: 4, tags: {team: a}")
	sweep.Scenarios["retag"] = scenario("min: 1, max: 4, tags: {old: a}", "tags: {new: b}, removeTags: [old]")
	sweep.Run(t)
}
