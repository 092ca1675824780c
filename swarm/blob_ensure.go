package swarm

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

type blobSpec struct {
	blob
	edit                                      labelEdit
	versioned, unnumberedFirst, acceptUnknown bool
	fingerprintKey                            []byte
}

func (k blobKind) ensure(ctx context.Context, c *Client, spec blobSpec, opts *ensure.Options) (ensure.Report, blob, error) {
	call := blobCall{kind: k, client: c, spec: spec, prints: fingerprinter{data: spec.data, key: spec.fingerprintKey, hasher: ptr.Value(c).hasher}}
	report, err := converge.Run(ctx, c.call(k.resourceKind(), spec.name), &call, opts)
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
	if spec.versioned && !spec.unnumberedFirst {
		validateBlobName(&problems, "name", spec.name, maxVersionedName)
	} else {
		validateBlobName(&problems, "name", spec.name, maxBlobName)
	}
	if spec.unnumberedFirst && !spec.versioned {
		problems.Add("unnumberedFirst", "needs Versioned")
	}
	if size := len(spec.fingerprintKey); size > 0 && size < minFingerprintKey {
		problems.Add("fingerprintKey", "has %d bytes, and must have %d or more; use a long random key", size, minFingerprintKey)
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
	if err := b.find(ctx, &plan); err != nil {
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

func (b *blobCall) creation() (converge.Step, blob) {
	made := b.spec.blob
	made.name = b.found.name
	var changes []ensure.Change
	own := map[string]string{}
	numbered := made.name != b.spec.name
	if numbered {
		own[versionLabel] = b.spec.name
	}
	made.labels, changes = diff.Labels("labels", nil, diff.Overlay(b.spec.edit.set, own), nil)
	changes = append(diff.Texts(nil, withoutEmpty(map[string]string{"name": made.name, "driver": made.driver, "templateDriver": made.templating})), changes...)
	if b.isFingerprinted() {
		changes = append(changes, secretChange("labels["+fingerprintLabel+"]", ensure.Created), secretChange("data", ensure.Created))
	} else if !b.kind.hidden {
		if numbered {
			made.labels[digestLabel], changes = digestOf(made.data), append(changes, secretChange("labels["+digestLabel+"]", ensure.Created))
		}
		changes = append(changes, ensure.Change{Path: "data", Action: ensure.Created, After: fmt.Sprintf("(%d bytes)", len(made.data))})
	}

	return converge.Step{
		Name: "create " + made.name, Action: ensure.Created, Changes: changes, Withheld: made.data,
		Confirm: func() bool { return b.found.name == made.name && b.found.id != "" },
		Write: func(ctx context.Context) (outcome converge.Outcome) {
			if b.isFingerprinted() {
				var err error
				if made.labels[fingerprintLabel], err = b.prints.fresh(ctx); err != nil {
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
	// The data has just been found to match the slow fingerprint, which can be guessed at.
	if len(b.prints.key) > 0 && b.isFingerprinted() && isSlow(live.labels[fingerprintLabel]) {
		labels[fingerprintLabel], changes = b.prints.keyed(rand.Text()), append(changes, secretChange("labels["+fingerprintLabel+"]", ensure.Updated))
	}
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
