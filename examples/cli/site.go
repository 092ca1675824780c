package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/config"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/openshift"
	"github.com/ensure/ensure/swarm"
)

// site is the platforms that a file's resources are on.
type site struct {
	ecs       *awsecs.Client
	swarm     *swarm.Client
	openshift *openshift.Client

	force    bool
	versions map[string]string // the present name of each secret so far
}

// connect makes only the clients that are needed, and all of them before anything is changed.
func (s *site) connect(ctx context.Context, resources []resource) (err error) {
	for _, r := range resources {
		switch {
		case (r.ECSCluster != nil || r.ECSDeployment != nil) && s.ecs == nil:
			aws, err := config.LoadDefaultConfig(ctx)
			if err != nil {
				return err
			}
			s.ecs = awsecs.NewFromConfig(aws)
		case (r.SwarmNetwork != nil || r.SwarmSecret != nil || r.SwarmService != nil) && s.swarm == nil:
			s.swarm, err = swarm.NewClient(swarm.ClientConfig{})
		case r.OpenshiftNode != nil && s.openshift == nil:
			s.openshift, err = openshift.NewClient(openshift.ClientConfig{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *site) close() {
	_ = s.swarm.Close()
	_ = s.openshift.Close()
}

func (s *site) ensure(ctx context.Context, r resource, opts *ensure.Options) (ensure.Result, error) {
	switch {
	case r.ECSCluster != nil:
		return ecs.EnsureCluster(ctx, s.ecs, *r.ECSCluster, opts)
	case r.ECSDeployment != nil:
		return ecs.Deploy(ctx, s.ecs, *r.ECSDeployment, opts)
	case r.SwarmNetwork != nil:
		return swarm.EnsureNetwork(ctx, s.swarm, *r.SwarmNetwork, opts)
	case r.SwarmSecret != nil:
		secret, err := swarm.EnsureSecret(ctx, s.swarm, *r.SwarmSecret, opts)
		s.versions[r.SwarmSecret.Name] = secret.Name
		return secret, err
	case r.SwarmService != nil:
		return s.rollOut(ctx, *r.SwarmService, opts)
	default:
		return openshift.EnsureNode(ctx, s.openshift, *r.OpenshiftNode, opts)
	}
}

// rollOut gives a service the present version of each secret, and waits for its tasks.
func (s *site) rollOut(ctx context.Context, spec swarm.ServiceSpec, opts *ensure.Options) (ensure.Result, error) {
	spec.Secrets = slices.Clone(spec.Secrets)
	for i, file := range spec.Secrets {
		spec.Secrets[i].Name, spec.Secrets[i].Target = cmp.Or(s.versions[file.Name], file.Name), cmp.Or(file.Target, file.Name)
	}
	service, err := swarm.EnsureService(ctx, s.swarm, spec, opts)
	if err == nil && !opts.DryRun {
		_, err = swarm.WaitForService(ctx, s.swarm, swarm.ServiceWait{Name: spec.Name, Since: service.Since}, opts)
	}
	return service, err
}

// remove leaves task definitions, which cost nothing and are the way back.
func (s *site) remove(ctx context.Context, r resource, opts *ensure.Options) (ensure.Result, error) {
	switch {
	case r.ECSCluster != nil:
		return ecs.RemoveCluster(ctx, s.ecs, ecs.ClusterRemoval{Name: r.ECSCluster.Name}, opts)
	case r.ECSDeployment != nil:
		service := r.ECSDeployment.Service
		return ecs.RemoveService(ctx, s.ecs, ecs.ServiceRemoval{Cluster: service.Cluster, Name: service.Name, Force: s.force}, opts)
	case r.SwarmNetwork != nil:
		return swarm.RemoveNetwork(ctx, s.swarm, swarm.NetworkRemoval{Name: r.SwarmNetwork.Name}, opts)
	case r.SwarmSecret != nil:
		return swarm.RemoveSecret(ctx, s.swarm, swarm.SecretRemoval{Name: r.SwarmSecret.Name, UnusedVersions: r.SwarmSecret.Versioned}, opts)
	case r.SwarmService != nil:
		return swarm.RemoveService(ctx, s.swarm, swarm.ServiceRemoval{Name: r.SwarmService.Name, Force: s.force}, opts)
	case r.OpenshiftNode.MustExist:
		return ensure.Report{
			Resource: "openshift node " + r.OpenshiftNode.Name, Action: ensure.Unchanged, Warnings: []string{"it stays, as this file did not create it"},
		}, nil
	default:
		removal := openshift.NodeRemoval{Name: r.OpenshiftNode.Name}
		if s.force {
			removal.Drain = &openshift.DrainSpec{IgnoreDaemonSets: true}
		}
		return openshift.RemoveNode(ctx, s.openshift, removal, opts)
	}
}
