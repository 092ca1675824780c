package batch_test

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/swarm"
)

// generator draws calls on a site from a few names and values, so that the calls often concern each other.
type generator struct {
	*rapid.T
	*site
	calls []batch.Call
}

func oneOf[T any](g *generator, values ...T) T { return rapid.SampledFrom(values).Draw(g.T, "value") }

func (g *generator) often() bool { return oneOf(g, true, true, false) }

func (g *generator) labels() map[string]string { return map[string]string{"team": oneOf(g, "a", "b")} }

// add appends a call, and returns its name.
func add[C, S any, R ensure.Result](g *generator, fn func(context.Context, C, S, *ensure.Options) (R, error), client C, spec S, after ...string) string {
	name := fmt.Sprintf("%d %T", len(g.calls), spec)
	g.Logf("%s: %+v, after %q", name, spec, after)
	g.calls = append(g.calls, batch.New(name, fn, client, spec).After(after...))
	return name
}

// wholeSite draws a wanted state of all three platforms: each resource is ensured or removed, after what that needs.
func (g *generator) wholeSite() {
	g.ecsCluster("blue", "web", "api")
	g.ecsCluster("green", "jobs")
	g.swarmSite()
	for _, node := range []string{"busy", "new"} {
		if !g.often() {
			add(g, openshift.RemoveNode, g.openshift, openshift.NodeRemoval{Name: node, Drain: &openshift.DrainSpec{}})
		} else if ensured := g.node(node); !g.often() {
			add(g, openshift.EnsureDrained, g.openshift, openshift.DrainSpec{Node: node}, ensured)
		}
	}
}

func (g *generator) ecsCluster(cluster string, services ...string) {
	var cause, removals []string
	stays := g.often()
	if stays {
		cause = append(cause, add(g, ecs.EnsureCluster, g.ecs, ecs.ClusterSpec{Name: cluster, Tags: g.labels()}))
	}
	for _, service := range services {
		var last string
		if stays && g.often() {
			last = g.release(cluster, service, cause...)
		} else {
			last = add(g, ecs.RemoveService, g.ecs, ecs.ServiceRemoval{Cluster: cluster, Name: service, Force: true})
			removals = append(removals, last)
		}
		if g.often() {
			add(g, ecs.PruneTaskDefinitions, g.ecs, ecs.PruneSpec{Family: service, Keep: 1}, last)
		}
	}
	if !stays {
		add(g, ecs.RemoveCluster, g.ecs, ecs.ClusterRemoval{Name: cluster}, removals...)
	}
}

// release deploys a service in one call or in three, and returns the name of the last.
func (g *generator) release(cluster, name string, after ...string) string {
	task := definition(name, oneOf(g, "app:1", "app:2"), oneOf(g, "hunter2", "hunter3"))
	service := ecs.ServiceSpec{Cluster: cluster, Name: name, TaskDefinition: name, DesiredCount: new(oneOf(g, 1, 2)), Tags: g.labels()}
	if g.often() {
		after = append(slices.Clone(after), add(g, ecs.EnsureTaskDefinition, g.ecs, task))
		return add(g, ecs.WaitForService, g.ecs, ecs.ServiceWait{Cluster: cluster, Name: name}, add(g, ecs.EnsureService, g.ecs, service, after...))
	}
	migrations := oneOf(g, nil, []ecs.TaskSpec{{Command: []string{"migrate"}}}, []ecs.TaskSpec{{Command: []string{"seed"}, Once: "seed"}})
	return add(g, ecs.Deploy, g.ecs, ecs.DeploySpec{TaskDefinition: task, Service: service, Before: migrations}, after...)
}

func (g *generator) node(name string) string {
	return add(g, openshift.EnsureNode, g.openshift, openshift.NodeSpec{Name: name, Labels: g.labels()})
}

func (g *generator) swarmSite() {
	cluster := add(g, swarm.EnsureCluster, g.swarm, swarm.ClusterSpec{Labels: g.labels()})
	add(g, swarm.EnsureNode, g.swarm, swarm.NodeSpec{Node: "node-1", Labels: g.labels()}, cluster)

	networks, secrets, needs := []string{}, []string{}, []string{g.config(cluster)}
	for _, name := range []string{"front", "back"} {
		if g.often() {
			networks, needs = append(networks, name), append(needs, add(g, swarm.EnsureNetwork, g.swarm, swarm.NetworkSpec{Name: name}, cluster))
		}
	}
	if g.often() {
		secrets, needs = append(secrets, "token"), append(needs, g.secret(cluster))
	}

	users := needs
	for _, name := range []string{"web", "db"} {
		if g.often() {
			users = append(users, g.rollOut(name, networks, secrets, needs...))
		} else {
			users = append(users, add(g, swarm.RemoveService, g.swarm, swarm.ServiceRemoval{Name: name, Force: true}, cluster))
		}
	}
	for _, name := range []string{"front", "back"} {
		if !slices.Contains(networks, name) {
			add(g, swarm.RemoveNetwork, g.swarm, swarm.NetworkRemoval{Name: name}, users...)
		}
	}
	if len(secrets) == 0 {
		add(g, swarm.RemoveSecret, g.swarm, swarm.SecretRemoval{Name: "token"}, users...)
	}
}

// secret uses a driver, since checking a secret's data is slow on purpose.
func (g *generator) secret(after ...string) string {
	return add(g, swarm.EnsureSecret, g.swarm, swarm.SecretSpec{Name: "token", Driver: "vault", Labels: g.labels()}, after...)
}

func (g *generator) config(after ...string) string {
	remember := func(ctx context.Context, c *swarm.Client, spec swarm.ConfigSpec, opts *ensure.Options) (swarm.ConfigResult, error) {
		result, err := swarm.EnsureConfig(ctx, c, spec, opts)
		g.versions.Store(opts.DryRun, result.Name)
		return result, err
	}
	return add(g, remember, g.swarm, swarm.ConfigSpec{Name: "conf", Data: []byte(oneOf(g, "a", "b", "c")), Versioned: true}, after...)
}

// rollOut gives a service some of the networks and secrets, and the config's current version. It returns the name of the wait.
func (g *generator) rollOut(name string, networks, secrets []string, after ...string) string {
	spec := swarm.ServiceSpec{
		Name: name, Image: oneOf(g, "app:1", "app:2"), Replicas: new(oneOf(g, 0, 2)), Env: map[string]string{"PASSWORD": oneOf(g, "hunter2", "hunter3")},
		Networks: []swarm.Attachment{}, Secrets: []swarm.File{},
	}
	for _, network := range networks {
		if g.often() {
			spec.Networks = append(spec.Networks, swarm.Attachment{Name: network})
		}
	}
	for _, secret := range secrets {
		if g.often() {
			spec.Secrets = append(spec.Secrets, swarm.File{Name: secret})
		}
	}
	withConfig := func(ctx context.Context, c *swarm.Client, spec swarm.ServiceSpec, opts *ensure.Options) (swarm.ServiceResult, error) {
		if version, _ := g.versions.Load(opts.DryRun); version != nil && version != "" {
			spec.Configs = []swarm.File{{Name: version.(string), Target: "/etc/conf"}}
		}
		return swarm.EnsureService(ctx, c, spec, opts)
	}
	return add(g, swarm.WaitForService, g.swarm, swarm.ServiceWait{Name: name}, add(g, withConfig, g.swarm, spec, after...))
}

// anyCall draws a call with no regard for the others, so it may well fail.
func (g *generator) anyCall(platform string) {
	cluster, service, network, node := oneOf(g, "blue", "green"), oneOf(g, "web", "jobs"), oneOf(g, "front", "back"), oneOf(g, "busy", "new")
	oneOf(g, map[string][]func(){
		"ecs": {
			func() { add(g, ecs.EnsureCluster, g.ecs, ecs.ClusterSpec{Name: cluster, Tags: g.labels()}) },
			func() { add(g, ecs.RemoveCluster, g.ecs, ecs.ClusterRemoval{Name: cluster}) },
			func() { g.release(cluster, service) },
			func() {
				add(g, ecs.RunTask, g.ecs, ecs.TaskSpec{Cluster: cluster, LikeService: service, Once: oneOf(g, "", "seed")})
			},
			func() {
				add(g, ecs.RollBackService, g.ecs, ecs.ServiceRollback{Cluster: cluster, Name: service, To: oneOf(g, "", service+":1")})
			},
			func() {
				add(g, ecs.EnsureService, g.ecs, ecs.ServiceSpec{Cluster: cluster, Name: service, TaskDefinition: fmt.Sprint(service, ":", oneOf(g, 1, 2))})
			},
			func() {
				add(g, ecs.RemoveService, g.ecs, ecs.ServiceRemoval{Cluster: cluster, Name: service, Force: g.often()})
			},
			func() {
				add(g, ecs.RemoveTaskDefinition, g.ecs, ecs.TaskDefinitionRemoval{Family: service, Revision: oneOf(g, 1, 2)})
			},
			func() {
				add(g, ecs.PruneTaskDefinitions, g.ecs, ecs.PruneSpec{Family: service, Keep: 1, Delete: g.often()})
			},
		},
		"swarm": {
			func() { add(g, swarm.EnsureCluster, g.swarm, swarm.ClusterSpec{Labels: g.labels()}) },
			func() { add(g, swarm.EnsureNode, g.swarm, swarm.NodeSpec{Node: "node-1", Labels: g.labels()}) },
			// A plan cannot know where Docker will place a task, so without Force it could miss a refusal.
			func() {
				drained := add(g, swarm.EnsureDrained, g.swarm, swarm.DrainSpec{Node: "node-1", Force: true})
				add(g, swarm.EnsureNode, g.swarm, swarm.NodeSpec{Node: "node-1", Availability: swarm.AvailabilityActive}, drained)
			},
			func() {
				add(g, swarm.EnsureMaintained, g.swarm, swarm.MaintenanceSpec{
					ID: oneOf(g, "a", "b"), BreakQuorum: g.often(), Drain: swarm.DrainSpec{Force: true},
					Work: func(context.Context, swarm.Node) error { return nil },
				})
			},
			func() { add(g, swarm.EnsureNetwork, g.swarm, swarm.NetworkSpec{Name: network, Labels: g.labels()}) },
			func() { add(g, swarm.RemoveNetwork, g.swarm, swarm.NetworkRemoval{Name: network}) },
			func() { g.secret() },
			func() { add(g, swarm.RemoveSecret, g.swarm, swarm.SecretRemoval{Name: "token"}) },
			func() { g.config() },
			func() { add(g, swarm.RemoveConfig, g.swarm, swarm.ConfigRemoval{Name: "conf", UnusedVersions: true}) },
			func() { g.rollOut("web", []string{network}, []string{"token"}) },
			func() { add(g, swarm.RemoveService, g.swarm, swarm.ServiceRemoval{Name: "web", Force: g.often()}) },
		},
		"openshift": {
			func() { g.node(node) },
			func() {
				add(g, openshift.EnsureNode, g.openshift, openshift.NodeSpec{Name: node, MustExist: true, Unschedulable: new(false)})
			},
			func() { add(g, openshift.EnsureDrained, g.openshift, openshift.DrainSpec{Node: node}) },
			func() {
				add(g, openshift.EnsureMaintained, g.openshift, openshift.MaintenanceSpec{
					ID: oneOf(g, "a", "b"), Selector: oneOf(g, "", "team=a"), BreakQuorum: g.often(),
					Work: func(context.Context, *corev1.Node) error { return nil },
				})
			},
			func() {
				add(g, openshift.RemoveNode, g.openshift, openshift.NodeRemoval{Name: node, Drain: oneOf(g, nil, &openshift.DrainSpec{})})
			},
		},
	}[platform]...)()
}
