package scaling

import (
	"context"
	"maps"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

// planTags retags a target that exists. Removal goes first, to make room.
func (c *ensureCall) planTags(ctx context.Context) (p part, err error) {
	set, remove := c.spec.Tags, c.spec.RemoveTags
	if len(set)+len(remove) == 0 || c.registers() {
		return p, nil
	}
	var live map[string]string
	if c.target != nil {
		if c.target.ARN == "" && !c.target.OnlyPlanned && len(set) > 0 {
			return p, errs.Refused("tags: AWS shows no ARN for this target, so it cannot be tagged; leave Tags out, or remove the target and register it again")
		}
		if live, err = c.client.Tags(ctx, c.target); err != nil {
			return p, err
		}
	}
	merged, _ := diff.Labels("tags", live, set, remove)
	if len(merged) > maxTags {
		return p, errs.Refused("tags: together with the existing tags there would be %d, and AWS allows %d; name some in RemoveTags", len(merged), maxTags)
	}

	if _, changes := diff.Labels("tags", live, nil, remove); len(changes) > 0 {
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(live)), func(key string) bool { return !slices.Contains(remove, key) })
		p.steps = append(p.steps, converge.Step{
			Name: "UntagResource", Action: ensure.Updated, Changes: changes,
			Write: func(ctx context.Context) converge.Outcome { return c.client.Untag(ctx, c.arn, keys) },
		})
	}
	if _, changes := diff.Labels("tags", live, set, nil); len(changes) > 0 {
		differing := maps.Clone(set)
		maps.DeleteFunc(differing, func(key, value string) bool {
			was, ok := live[key]
			return ok && was == value
		})
		p.steps = append(p.steps, converge.Step{
			Name: "TagResource", Action: ensure.Updated, Changes: changes,
			Write: func(ctx context.Context) converge.Outcome { return c.client.Tag(ctx, c.arn, differing) },
		})
	}
	p.predict = func(ctx context.Context) { scalingapi.Plan(ctx, c.client, merged) }
	return p, nil
}
