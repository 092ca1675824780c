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

	act, opts := site.ensure, &ensure.Options{DryRun: verb == "plan", Logger: c.out.progress}
	switch verb {
	case "remove":
		act = site.remove
		slices.Reverse(resources)
	case "apply":
		// A mistake in the last resource should stop the run before the first is changed.
		for _, resource := range resources {
			if _, err := act(ctx, resource, &ensure.Options{DryRun: true, Logger: opts.Logger}); errors.Is(err, ensure.ErrInvalid) {
				return false, err
			}
		}
	}

	for _, resource := range resources {
		result, err := act(ctx, resource, opts)
		if opts.DryRun && changed && errors.Is(err, ensure.ErrNotFound) {
			c.out.progress.InfoContext(ctx, "an earlier change must make what this needs", "cause", err)
			err = nil
		}
		c.out.report(result, err)
		if err != nil {
			return changed, err
		}
		changed = changed || result.Changed()
	}
	return changed, nil
}
