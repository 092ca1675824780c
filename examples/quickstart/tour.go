package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
)

type tour struct {
	out        io.Writer
	logger     *slog.Logger
	client     *awsecs.Client
	definition ecs.TaskDefinitionSpec
	service    ecs.ServiceSpec
}

func (t *tour) apply(ctx context.Context) error {
	opts := &ensure.Options{Logger: t.logger}
	for _, step := range []struct {
		title string
		opts  *ensure.Options
	}{
		{"Plan", &ensure.Options{DryRun: true}},
		{"Apply", opts},
		{"Apply again", opts},
	} {
		result, err := ecs.EnsureTaskDefinition(ctx, t.client, t.definition, step.opts)
		if err != nil {
			return err
		}
		t.show(step.title, result.Report)
		t.service.TaskDefinition = result.ARN
	}

	for _, title := range []string{"Run it as a service", "Run it again"} {
		result, err := ecs.EnsureService(ctx, t.client, t.service, opts)
		if err != nil {
			return err
		}
		t.show(title, result.Report)
	}
	return nil
}

func (t *tour) plan(ctx context.Context) error {
	dryRun := &ensure.Options{DryRun: true}
	definition, err := ecs.EnsureTaskDefinition(ctx, t.client, t.definition, dryRun)
	if err != nil {
		return err
	}
	t.show("Plan", definition.Report)

	if definition.ARN == "" && definition.Action == ensure.Updated {
		// The family's name still stands for the old revision, so a plan with it would mislead.
		fmt.Fprintf(t.out, "The service %s would then run the new revision.\n", t.service.Name)
	} else {
		t.service.TaskDefinition = cmp.Or(definition.ARN, t.definition.Family)
		service, err := ecs.EnsureService(ctx, t.client, t.service, dryRun)
		if err != nil && !errors.Is(err, ensure.ErrNotFound) {
			return err
		}
		t.show("Plan the service", service.Report)
		if err != nil {
			fmt.Fprintf(t.out, "That needs something that is not there yet: %v\n", err)
		}
	}
	fmt.Fprintln(t.out, "Nothing was changed. Add -apply to make these changes.")
	return nil
}

func (t *tour) show(title string, report ensure.Report) {
	fmt.Fprintf(t.out, "# %s\n%s\n", title, report.Diff())
}
