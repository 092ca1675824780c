// Quickstart tours the library: an ECS release, a Compose stack on a new swarm and a maintenance of OpenShift
// nodes, all on in-memory servers, and then waits for a real local server.
//
// Usage:
//
//	quickstart [flags] [task-definition.json|.yaml]
//
// Given a task definition, or -aws, it shows only ECS. With -aws it uses the account that the AWS SDK
// is configured for, and makes only a dry run there unless -apply is given too.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/ensure/ensure"
)

type flags struct {
	aws, apply                             bool
	file, cluster, subnets, securityGroups string
}

func main() {
	var f flags
	flag.BoolVar(&f.aws, "aws", false, "use the AWS account that the SDK is configured for; a dry run, unless -apply is given")
	flag.BoolVar(&f.apply, "apply", false, "with -aws, make the changes; a running service costs money")
	flag.StringVar(&f.cluster, "cluster", "default", "with -aws, the service's cluster, which must exist")
	flag.StringVar(&f.subnets, "subnets", "", "the service's subnets, comma-separated; awsvpc needs them on real AWS")
	flag.StringVar(&f.securityGroups, "security-groups", "", "the service's security groups, comma-separated")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: quickstart [flags] [task-definition.json|.yaml]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if f.file = flag.Arg(0); flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, f, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, f flags, out io.Writer) error {
	if err := tourECS(ctx, f, out); err != nil || f.aws || f.file != "" {
		return err
	}
	for _, tour := range []func(context.Context, io.Writer) error{tourSwarm, tourOpenShift, tourWaits} {
		if err := tour(ctx, out); err != nil {
			return err
		}
	}
	return nil
}

// show prints a result. After an error, it prints the result only if some writes were made.
func show(out io.Writer, title string, result ensure.Result, err error) error {
	if err == nil || result.Changed() {
		fmt.Fprintf(out, "# %s\n%s\n", title, result.Diff())
	}
	return err
}
