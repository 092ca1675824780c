package batch_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func ExampleRun() {
	server := swarmtest.NewServer()
	defer server.Close()
	ctx, client := context.Background(), server.Client()
	defer func() { _ = client.Close() }()

	web := swarm.ServiceSpec{Name: "web", Image: "httpd:2.4", Networks: []swarm.Attachment{{Name: "backend"}}}
	calls := []batch.Call{
		batch.New("swarm", swarm.EnsureCluster, client, swarm.ClusterSpec{}),
		batch.New("network", swarm.EnsureNetwork, client, swarm.NetworkSpec{Name: "backend"}).After("swarm"),
		batch.New("service", swarm.EnsureService, client, web).After("network"),
	}
	for _, opts := range []*batch.Options{{DryRun: true}, nil, nil} {
		summary, err := batch.Run(ctx, calls, opts)
		if err != nil {
			log.Print(err)
			return
		}
		for _, outcome := range summary.Outcomes {
			fmt.Printf("%s: %s; ", outcome.Name, outcome.Report.Action)
		}
		fmt.Println("dry run:", summary.DryRun)
	}
	// Output:
	// swarm: created; network: created; service: created; dry run: true
	// swarm: created; network: created; service: created; dry run: false
	// swarm: unchanged; network: unchanged; service: unchanged; dry run: false
}

// ensureFlag is a function of your own. Its client is a map, and its spec is the name of a feature flag.
func ensureFlag(_ context.Context, flags map[string]bool, name string, opts *ensure.Options) (ensure.Report, error) {
	report := ensure.Report{Resource: "flag " + name, Action: ensure.Unchanged, DryRun: opts.DryRun}
	if !flags[name] {
		report.Action, report.Changes = ensure.Created, []ensure.Change{{Path: "enabled", Action: ensure.Created, After: "true"}}
		flags[name] = !opts.DryRun
	}
	return report, nil
}

func ExampleNew() {
	call := batch.New("search", ensureFlag, map[string]bool{}, "new-search")
	summary, err := batch.Run(context.Background(), []batch.Call{call}, nil)
	fmt.Print(summary.Diff(), err)
	// Output:
	// + search: flag new-search
	//     + enabled: true
	// Applied: 1 created.
	// <nil>
}

func ExampleRun_reviewed() {
	ctx, flags := context.Background(), map[string]bool{}
	key := ensure.NewSecret("a long random key from your CI's secret store")

	// The pull request's job plans, and posts plan.Markdown() as a comment.
	plan, err := batch.Run(ctx, []batch.Call{batch.New("flag", ensureFlag, flags, "new-search")}, &batch.Options{DryRun: true, ReviewKey: key})
	if err != nil {
		log.Print(err)
		return
	}

	// By the time of the apply, someone has changed the spec.
	_, err = batch.Run(ctx, []batch.Call{batch.New("flag", ensureFlag, flags, "new-checkout")}, &batch.Options{ReviewKey: key, Reviewed: plan.Fingerprint})
	fmt.Println(errors.Is(err, ensure.ErrRefused), flags["new-checkout"])
	// Output: true false
}
