package main

import (
	"context"
	"errors"
	"slices"

	"github.com/ensure/ensure"
)

// converge carries out plan, apply or remove. It stops at the first failure, since what follows may
// depend on it; running it again goes on from there.
func (c command) converge(ctx context.Context, verb, path string) (changed bool, _ error) {
	resources, err := load(path)
	if err != nil {
		return false, err
	}
	site := site{force: c.force, versions: map[string]string{}}
	defer site.close()
	if err := site.connect(ctx, resources); err != nil {
		return false, err
	}

	if verb == "remove" {
		slices.Reverse(resources)
	}
	opts := &ensure.Options{DryRun: verb == "plan", Logger: c.out.progress}
	for _, resource := range resources {
		act := site.ensure
		if verb == "remove" {
			act = site.remove
		}
		result, err := act(ctx, resource, opts)
		c.out.report(result, err)
		if opts.DryRun && changed && errors.Is(err, ensure.ErrNotFound) {
			c.out.progress.InfoContext(ctx, "an earlier change must make what this needs", "cause", err)
		} else if err != nil {
			return changed, err
		}
		changed = changed || result.Changed()
	}
	return changed, nil
}
