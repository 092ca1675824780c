package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

//go:embed web.yaml
var builtIn []byte

// tourECS runs one deployment three times: as a dry run, for real, and again to show that nothing changes.
// The built-in service then gets a release.
func tourECS(ctx context.Context, f flags, out io.Writer) error {
	definition, err := load(f.file)
	if err != nil {
		return err
	}
	d := deployment{out: out}

	if f.aws {
		cfg, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return err
		}
		d.client, d.logger = awsecs.NewFromConfig(cfg), slog.Default()
	} else {
		server := ecstest.NewServer()
		defer server.Close()
		server.SetTask(ecstest.Task{}) // a migration exits with 0
		d.client = server.Client()
		f.apply, f.cluster, f.subnets = true, "default", cmp.Or(f.subnets, "subnet-example")
	}

	d.spec = ecs.DeploySpec{TaskDefinition: definition, Service: serviceFor(definition, f)}
	if !f.apply {
		return d.plan(ctx)
	}
	if err := d.apply(ctx); err != nil || f.aws || f.file != "" {
		return err
	}
	return d.release(ctx)
}

func load(file string) (ecs.TaskDefinitionSpec, error) {
	if file == "" {
		return ecs.ParseTaskDefinition(builtIn)
	}
	data, err := os.ReadFile(file) //nolint:gosec // the user names it
	if err != nil {
		return ecs.TaskDefinitionSpec{}, err
	}
	return ecs.ParseTaskDefinition(data)
}

func serviceFor(definition ecs.TaskDefinitionSpec, f flags) ecs.ServiceSpec {
	service := ecs.ServiceSpec{Cluster: f.cluster, Name: definition.Family}
	if slices.Contains(definition.RequiresCompatibilities, types.CompatibilityFargate) {
		service.LaunchType = types.LaunchTypeFargate
	}
	if definition.NetworkMode == types.NetworkModeAwsvpc && f.subnets != "" {
		vpc := &types.AwsVpcConfiguration{Subnets: strings.Split(f.subnets, ",")}
		if f.securityGroups != "" {
			vpc.SecurityGroups = strings.Split(f.securityGroups, ",")
		}
		service.NetworkConfiguration = &types.NetworkConfiguration{AwsvpcConfiguration: vpc}
	}
	return service
}

type deployment struct {
	out    io.Writer
	logger *slog.Logger
	client *awsecs.Client
	spec   ecs.DeploySpec
}

func (d *deployment) apply(ctx context.Context) error {
	if err := d.deploy(ctx, "plan", &ensure.Options{DryRun: true}); err != nil {
		return err
	}
	for _, title := range []string{"deploy", "deploy again"} {
		if err := d.deploy(ctx, title, &ensure.Options{Logger: d.logger}); err != nil {
			return err
		}
	}
	return nil
}

// release needs no file: it starts from what the service runs.
func (d *deployment) release(ctx context.Context) (err error) {
	if d.spec, err = ecs.ExportDeployment(ctx, d.client, "default", "web"); err != nil {
		return err
	}
	if d.spec.TaskDefinition, err = d.spec.TaskDefinition.WithImageTag("web", "2.5"); err != nil {
		return err
	}
	d.spec.Before, d.spec.RollBack = []ecs.TaskSpec{{Command: []string{"./migrate"}}}, true
	return d.deploy(ctx, "release a new tag, after its migration", nil)
}

func (d *deployment) plan(ctx context.Context) error {
	err := d.deploy(ctx, "plan", &ensure.Options{DryRun: true})
	if errors.Is(err, ensure.ErrNotFound) {
		fmt.Fprintf(d.out, "The deployment needs a resource that does not exist yet: %v\n", err)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(d.out, "Nothing was changed. Add -apply to make these changes.")
	return nil
}

func (d *deployment) deploy(ctx context.Context, title string, opts *ensure.Options) error {
	result, err := ecs.Deploy(ctx, d.client, d.spec, opts)
	return show(d.out, "ECS: "+title, result, err)
}
