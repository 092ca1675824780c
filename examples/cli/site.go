package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/dockerenv"
	"github.com/ensure/ensure/swarm/stack"
)

// site turns resources into calls. It makes only the clients that the resources need.
type site struct {
	ecs       *awsecs.Client
	swarm     *swarm.Client
	openshift *openshift.Client

	dir      string // of the file
	force    bool
	versions map[string]string // the name of each secret's current version
}

// calls keeps the file's order within a platform, and lets the platforms run in parallel.
func (s *site) calls(ctx context.Context, resources []resource, remove bool) (calls []batch.Call, _ error) {
	if remove {
		slices.Reverse(resources)
	}
	previous := map[string][]string{}
	for _, r := range resources {
		if err := s.connect(ctx, r); err != nil {
			return nil, err
		}
		if r.SwarmStack != nil && !remove {
			if err := r.SwarmStack.load(ctx, s.dir); err != nil {
				return nil, err
			}
		}
		name, call, removal := s.callsFor(r)
		if remove {
			call = removal
		}
		platform, _, _ := strings.Cut(name, " ")
		calls, previous[platform] = append(calls, call.After(previous[platform]...)), []string{name}
	}
	return calls, nil
}

func (s *site) connect(ctx context.Context, r resource) (err error) {
	switch {
	case (r.ECSCluster != nil || r.ECSDeployment != nil) && s.ecs == nil:
		aws, err := config.LoadDefaultConfig(ctx)
		s.ecs = awsecs.NewFromConfig(aws)
		return err
	case (r.SwarmNetwork != nil || r.SwarmSecret != nil || r.SwarmService != nil || r.SwarmStack != nil) && s.swarm == nil:
		s.swarm, err = dockerenv.NewClient(dockerenv.Config{})
	case r.OpenshiftNode != nil && s.openshift == nil:
		s.openshift, err = openshift.NewClient(openshift.ClientConfig{})
	}
	return err
}

func (s *site) callsFor(r resource) (name string, apply, remove batch.Call) {
	switch {
	case r.ECSCluster != nil:
		name = "ecs cluster " + r.ECSCluster.Name
		return name, batch.New(name, ecs.EnsureCluster, s.ecs, *r.ECSCluster),
			batch.New(name, ecs.RemoveCluster, s.ecs, ecs.ClusterRemoval{Name: r.ECSCluster.Name})
	case r.ECSDeployment != nil: // its task definitions stay: they cost nothing, and a rollback needs them
		service := r.ECSDeployment.Service
		name = "ecs deployment " + cmp.Or(service.Cluster, "default") + "/" + service.Name
		return name, batch.New(name, ecs.Deploy, s.ecs, *r.ECSDeployment),
			batch.New(name, ecs.RemoveService, s.ecs, ecs.ServiceRemoval{Cluster: service.Cluster, Name: service.Name, Force: s.force})
	case r.SwarmNetwork != nil:
		name = "swarm network " + r.SwarmNetwork.Name
		return name, batch.New(name, swarm.EnsureNetwork, s.swarm, *r.SwarmNetwork),
			batch.New(name, swarm.RemoveNetwork, s.swarm, swarm.NetworkRemoval{Name: r.SwarmNetwork.Name})
	case r.SwarmSecret != nil:
		name = "swarm secret " + r.SwarmSecret.Name
		return name, batch.New(name, s.ensureSecret, s.swarm, *r.SwarmSecret),
			batch.New(name, swarm.RemoveSecret, s.swarm, swarm.SecretRemoval{Name: r.SwarmSecret.Name, UnusedVersions: r.SwarmSecret.Versioned})
	case r.SwarmService != nil:
		name = "swarm service " + r.SwarmService.Name
		return name, batch.New(name, s.rollOut, s.swarm, *r.SwarmService),
			batch.New(name, swarm.RemoveService, s.swarm, swarm.ServiceRemoval{Name: r.SwarmService.Name, Force: s.force})
	case r.SwarmStack != nil:
		name = "swarm stack " + r.SwarmStack.Name
		return name, batch.New(name, stack.Ensure, s.swarm, r.SwarmStack.spec),
			batch.New(name, stack.Remove, s.swarm, stack.Removal{Name: r.SwarmStack.Name, Force: s.force})
	default:
		name = "openshift node " + r.OpenshiftNode.Name
		return name, batch.New(name, openshift.EnsureNode, s.openshift, *r.OpenshiftNode), batch.New(name, s.removeNode, s.openshift, *r.OpenshiftNode)
	}
}

func (s *site) ensureSecret(ctx context.Context, c *swarm.Client, spec swarm.SecretSpec, opts *ensure.Options) (swarm.SecretResult, error) {
	secret, err := swarm.EnsureSecret(ctx, c, spec, opts)
	s.versions[spec.Name] = secret.Name
	return secret, err
}

// rollOut gives a service the current version of each secret, and waits for its tasks.
func (s *site) rollOut(ctx context.Context, c *swarm.Client, spec swarm.ServiceSpec, opts *ensure.Options) (swarm.ServiceResult, error) {
	spec.Secrets = slices.Clone(spec.Secrets)
	for i, file := range spec.Secrets {
		spec.Secrets[i].Name, spec.Secrets[i].Target = cmp.Or(s.versions[file.Name], file.Name), cmp.Or(file.Target, file.Name)
	}
	service, err := swarm.EnsureService(ctx, c, spec, opts)
	if err == nil {
		_, err = swarm.WaitForService(ctx, c, swarm.ServiceWait{Name: spec.Name, Since: service.Since}, opts)
	}
	return service, err
}

func (s *site) removeNode(ctx context.Context, c *openshift.Client, spec openshift.NodeSpec, opts *ensure.Options) (ensure.Result, error) {
	if spec.MustExist {
		return ensure.Report{Action: ensure.Unchanged, Warnings: []string{"the node stays, because this file did not create it"}}, nil
	}
	removal := openshift.NodeRemoval{Name: spec.Name}
	if s.force {
		removal.Drain = &openshift.DrainSpec{IgnoreDaemonSets: true}
	}
	return openshift.RemoveNode(ctx, c, removal, opts)
}
