// Release puts a new image tag on an ECS service that another tool has defined. It migrates the database first, with
// the migration's log on standard output, and goes back to the earlier revision if the rollout fails.
//
//	release -cluster prod -service shop -container web -tag v42 ./manage migrate
//
// It acts on the account that the aws command would use. With -plan it only shows what it would do.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/tasklogs"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	flags := flag.NewFlagSet("release", flag.ExitOnError)
	cluster := flags.String("cluster", "default", "the service's cluster")
	service := flags.String("service", "", "the service to release")
	container := flags.String("container", "", "the container that gets the tag, and runs the migration")
	tag := flags.String("tag", "", "the new tag or digest")
	plan := flags.Bool("plan", false, "change nothing")
	_ = flags.Parse(args) // exits on an error

	aws, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	client := awsecs.NewFromConfig(aws)

	spec, err := ecs.ExportDeployment(ctx, client, *cluster, *service)
	if err != nil {
		return err
	}
	if spec.TaskDefinition, err = spec.TaskDefinition.WithImageTag(*container, *tag); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		log := tasklogs.Follow(cloudwatchlogs.NewFromConfig(aws), out)
		spec.Before = []ecs.TaskSpec{{Container: *container, Command: flags.Args(), Timeout: 30 * time.Minute, Log: log}}
	}
	spec.RollBack = true

	result, err := ecs.Deploy(ctx, client, spec, &ensure.Options{DryRun: *plan, Logger: slog.Default()})
	_, _ = fmt.Fprint(out, result.Diff())
	return err
}
