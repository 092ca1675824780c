package ecs

import (
	"context"
	"slices"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// This file finds the revision that a spec names, and names that revision in a diff.

// findRevision returns the revision of a reference, whatever its status, or a family's newest ACTIVE
// revision. If there is none, the error is ensure.ErrNotFound.
func findRevision(ctx context.Context, client *ecsapi.Client, name string) (*revision, error) {
	ref, _ := ecsapi.ParseRevisionRef(name)
	describe := client.DescribeRevision
	if ref.Revision == 0 {
		describe = client.NewestActive
	}
	found, err := describe(ctx, name)
	if err == nil && found == nil {
		err = errs.NotFound(ecsapi.TaskDefinitionKind, ref.Family, "register task definition %s first, with EnsureTaskDefinition", ref)
	}
	return found, err
}

// resolveDefinition replaces want's task definition with its ARN, so that the revision in the diff is the
// revision that is sent. It returns that revision, or nil with no request if want names the running revision.
func (s *serviceCall) resolveDefinition(ctx context.Context, want *settings, running string) (*revision, error) {
	if s.definition != nil {
		want.TaskDefinition = s.definition.TaskDefinitionArn
		return s.definition, nil
	}
	name := ptr.Value(want.TaskDefinition)
	ref, _ := ecsapi.ParseRevisionRef(name)
	if name == "" || name == running || ref.Revision != 0 && sameName(name, running) {
		return nil, nil
	}
	definition, err := findRevision(ctx, s.client, name)
	if err != nil {
		return nil, err
	}
	if !definition.Active() {
		return nil, errs.Refused("taskDefinition: %s is %s, and only an ACTIVE revision can be deployed", ref, definition.Status)
	}
	want.TaskDefinition = definition.TaskDefinitionArn
	return definition, nil
}

// nameNewRevision leaves the number out of the changes if the spec names only a family, and this run has
// registered the revision. A dry run can only guess that number, and its changes must equal those of the real run.
func (s *serviceCall) nameNewRevision(ctx context.Context, changes []ensure.Change, definition *revision) []ensure.Change {
	ref, _ := ecsapi.ParseRevisionRef(s.spec.TaskDefinition)
	i := slices.IndexFunc(changes, func(change ensure.Change) bool { return change.Path == "taskDefinition" })
	if i >= 0 && definition != nil && ref.Revision == 0 && s.client.RegisteredInThisRun(ctx, definition) {
		changes[i].After = newRevisionName(ref.Family)
	}
	return changes
}

func newRevisionName(family string) string { return family + " (new revision)" }
