package swarm

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

type blobSpec struct {
	blob
	edit                     labelEdit
	versioned, acceptUnknown bool
}

func (k blobKind) ensure(ctx context.Context, c *Client, spec blobSpec, opts *ensure.Options) (ensure.Report, blob, error) {
	call := blobCall{kind: k, client: c, spec: spec, prints: fingerprinter{data: spec.data, bySalt: map[string]string{}}}
	report, err := converge.Run(ctx, converge.Call{Kind: k.resourceKind(), Name: spec.name}, &call, opts)
	return report, call.found, err
}

type blobCall struct {
	kind   blobKind
	client *Client
	spec   blobSpec

	prints fingerprinter
	claim  nameClaim
	found  blob // without an ID if it has to be created
}

func (b *blobCall) Validate(problems *errs.Problems) {
	b.client.validate(problems, "client")
	problems.Include("", b.kind.validate(b.spec))
}

func (k blobKind) validate(spec blobSpec) error {
	var problems errs.Problems
	if spec.versioned {
		validateBlobName(&problems, "name", spec.name, maxVersionedName)
	} else {
		validateBlobName(&problems, "name", spec.name, maxBlobName)
	}
	switch size := len(spec.data); {
	case spec.driver != "" && (size > 0 || spec.versioned):
		problems.Add("driver", "supplies the data, so Data and Versioned must be unset")
	case spec.driver == "" && (size == 0 || size > k.maxSize):
		problems.Add("data", "has %d bytes, and must have from 1 to %d", size, k.maxSize)
	}
	spec.edit.validate(&problems)
	for _, key := range slices.Sorted(maps.Keys(spec.edit.set)) {
		if strings.HasPrefix(key, ownLabelPrefix) {
			problems.Add("labels["+key+"]", "is reserved for this library")
		}
	}
	for _, key := range spec.edit.remove {
		if strings.HasPrefix(key, ownLabelPrefix) {
			problems.Add("removeLabels", "%q is reserved for this library", key)
		}
	}
	return problems.Err()
}

func (b *blobCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	blobs, err := b.kind.list(ctx, b.client, b.spec.name)
	if err := plan.NoteMissing(b.client.asPrerequisite(err)); err != nil {
		return plan, err
	}
	if b.spec.versioned {
		b.found = b.findVersion(blobs)
	} else if err := b.findPlain(blobs, &plan); err != nil {
		return plan, err
	}

	write := b.relabelling
	if b.found.id == "" {
		write = b.creation
	}
	if step, next := write(); len(step.Changes) > 0 {
		plan.Steps = []converge.Step{step}
		plan.Predict = func(ctx context.Context) { b.kind.predict(ctx, b.client, next) }
	}
	return plan, nil
}

// difference returns the path of an immutable field in which live differs from the spec.
// known is false if the data cannot be compared.
func (b *blobCall) difference(live blob) (field string, known bool) {
	same, known := bytes.Equal(live.data, b.spec.data), true
	if b.kind.hidden && b.spec.driver == "" && !isPlaceholder(live.id) { // a planned secret has its data
		same, known = b.prints.matches(live.labels[fingerprintLabel])
	}
	switch {
	case live.driver != b.spec.driver:
		return "driver", true
	case b.spec.templating != "" && live.templating != b.spec.templating:
		return "templateDriver", true
	case known && !same:
		return "data", true
	default:
		return "", known
	}
}

func (b *blobCall) findPlain(blobs []blob, plan *converge.Plan) error {
	i := slices.IndexFunc(blobs, func(live blob) bool { return live.name == b.spec.name })
	if i < 0 {
		b.found = blob{name: b.spec.name}
		return nil
	}
	b.found = blobs[i]
	const unknown = "the secret's content cannot be known, as it has no " + fingerprintLabel + " label that this release can read"
	switch field, known := b.difference(b.found); {
	case field != "":
		return errs.Immutable("%s: differs, and Docker cannot change it; set Versioned, or remove the %s first", field, b.kind.name)
	case !known && !b.spec.acceptUnknown:
		return errs.Refused("%s; set Versioned to create a new version beside it, or set AcceptUnknown", unknown)
	case !known:
		plan.Warnings = []string{unknown}
	}
	return nil
}

// findVersion returns the newest version with the content, or else the name for a new version.
func (b *blobCall) findVersion(blobs []blob) blob {
	for _, version := range slices.Backward(versionsOf(blobs, b.spec.name)) {
		if field, known := b.difference(version); field == "" && known {
			return version
		}
	}
	highest := 0
	for _, other := range blobs {
		highest = max(highest, other.number(b.spec.name))
	}
	return blob{name: b.spec.name + versionSuffix + strconv.Itoa(highest+1)}
}

func (b *blobCall) creation() (converge.Step, blob) {
	made := b.spec.blob
	made.name = b.found.name
	var changes []ensure.Change
	own := map[string]string{}
	if b.spec.versioned {
		own[versionLabel] = b.spec.name
	}
	made.labels, changes = diff.Labels("labels", nil, diff.Overlay(b.spec.edit.set, own), nil)
	changes = append(diff.Texts(nil, withoutEmpty(map[string]string{"name": made.name, "driver": made.driver, "templateDriver": made.templating})), changes...)
	fingerprinted := b.kind.hidden && made.driver == ""
	if fingerprinted {
		changes = append(changes, secretChange("labels["+fingerprintLabel+"]", ensure.Created), secretChange("data", ensure.Created))
	} else if !b.kind.hidden {
		changes = append(changes, ensure.Change{Path: "data", Action: ensure.Created, After: fmt.Sprintf("(%d bytes)", len(made.data))})
	}

	return converge.Step{
		Name: "create " + made.name, Action: ensure.Created, Changes: changes, Withheld: made.data,
		Confirm: func() bool { return b.found.name == made.name && b.found.id != "" },
		Write: func(ctx context.Context) (outcome converge.Outcome) {
			if fingerprinted {
				var err error
				if made.labels[fingerprintLabel], err = b.prints.fresh(); err != nil {
					return converge.Failed(err)
				}
			}
			b.found.id, outcome = b.client.api.CreateBlob(ctx, b.kind.api, made.forDaemon(),
				strings.TrimSpace(string(made.data)), base64.StdEncoding.EncodeToString(made.data))
			return b.claim.check(made.name, outcome)
		},
	}, made
}

func (b *blobCall) relabelling() (converge.Step, blob) {
	live, edit := b.found, b.spec.edit
	reserved := maps.Clone(live.labels)
	maps.DeleteFunc(reserved, func(key, _ string) bool { return !strings.HasPrefix(key, ownLabelPrefix) })
	edit.set = diff.Overlay(edit.set, reserved)
	labels, changes := edit.apply(live.labels)
	next := live
	next.labels = labels
	return converge.Step{
		Name: "update " + live.name, Action: ensure.Updated, Changes: changes,
		Confirm: func() bool { return b.found.id == live.id }, // and not a removal by another writer
		Write: func(ctx context.Context) converge.Outcome {
			return b.client.api.RelabelBlob(ctx, b.kind.api, live.stored, labels)
		},
	}, next
}
